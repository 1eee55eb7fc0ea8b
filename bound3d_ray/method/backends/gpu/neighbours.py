"""The exact searches of geometry/neighbours.py."""

import torch
from torch import Tensor

from bound3d_ray.method.backends.gpu.grid import Around, Grid
from bound3d_ray.method.backends.gpu.vectors import root
from bound3d_ray.method.geometry.neighbours import widening_radii

_NONE = torch.iinfo(torch.int64).max


def nearest_neighbours(coord: Tensor, count: int, first_radius: float, limit: float) -> Tensor:
    table = torch.empty((len(coord), count), dtype=torch.int32, device=coord.device)
    pending = torch.arange(len(coord), device=coord.device)
    for radius in widening_radii(first_radius, limit):
        for rows, others, squared in Around(Grid(coord, radius), coord[pending]).batches(count):
            query = pending[rows, None]
            # A positive float's bits sort as it does, and the index breaks ties.
            keys = squared.view(torch.int32).long() << 32 | others
            keys.masked_fill_((squared > radius**2) | (others == query), _NONE)
            least = keys.topk(count, largest=False).values
            table[query[:, 0]] = torch.where(least == _NONE, query, least & 0xFFFFFFFF).int()
        pending = pending[table[pending, -1] == pending]
        if not len(pending):
            break
    return table


def distance_to_marked(coord: Tensor, marked: Tensor, radius: float) -> Tensor:
    least = torch.full_like(coord[:, 0], torch.inf)
    for rows, _, squared in Around(Grid(coord[marked], radius), coord).batches():
        least[rows] = squared.amin(1)
    return root(least.masked_fill_(least >= radius**2, torch.inf))
