"""The search of cpu/dijkstra.py, as sweeps that relax every link at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from bound3d_ray.method.backends.claims import SLOTS, UNREACHED
from bound3d_ray.method.backends.gpu.claims import EMPTY, pack, unpack_into
from bound3d_ray.method.backends.gpu.vectors import BATCH_ENTRIES

_SWEEPS_PER_CHECK = 8  # a check makes the host wait for the device


class Routes(NamedTuple):
    source: Tensor
    target: Tensor
    edge_cost: Tensor


def both_ways(first: Any, second: Any, edge_cost: Any, count: int) -> Routes:
    source, target = torch.cat([first, second]), torch.cat([second, first])
    return Routes(source, target.long(), edge_cost.repeat(2))


def sweep(routes: Routes, cost: Tensor) -> None:
    """Lowers `cost` (patches, classes) along each link."""
    onward = cost.index_select(0, routes.source).add_(routes.edge_cost[:, None])
    cost.scatter_reduce_(0, routes.target[:, None].expand_as(onward), onward, "amin")


def dijkstra(
    routes: Routes, sources: Any, claims: Any, sweep: Callable[[Routes, Tensor], None] = sweep
) -> None:
    """A class that holds a slot holds one all along its path, so settled slots end the search."""
    if not len(sources.place):
        return
    patches, at_once = len(claims.label), 4 * BATCH_ENTRIES // (len(routes.edge_cost) + 1) + 1
    classes, number = sources.label.unique(return_inverse=True)
    for first in range(0, len(classes), at_once):
        batch, column = classes[first : first + at_once], number - first
        keys, is_held = pack(*claims), claims.label[:, :, None] == batch
        cost = torch.where(is_held, claims.cost[:, :, None], UNREACHED).amin(1)
        entry = sources.cost.masked_fill((column < 0) | (column >= len(batch)), UNREACHED)
        cell = sources.place.long() * len(batch) + column.clamp(0, len(batch) - 1)
        cost.view(patches * len(batch)).scatter_reduce_(0, cell, entry, "amin")
        resting = keys.masked_fill(is_held.any(2), EMPTY)
        while True:
            for _ in range(_SWEEPS_PER_CHECK):
                sweep(routes, cost)
            before, keys = keys, _least(torch.cat([resting, pack(batch, cost)], 1))
            if torch.equal(before, keys):
                break
        unpack_into(claims, keys)


def _least(keys: Tensor) -> Tensor:
    slots = []
    for _ in range(SLOTS):
        slots.append(keys.amin(1, keepdim=True))
        keys.masked_fill_(keys == slots[-1], EMPTY)
    return torch.cat(slots, 1)
