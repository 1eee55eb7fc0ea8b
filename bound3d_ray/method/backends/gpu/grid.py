"""Points sorted into cubic cells, in the order of geometry/grid.py."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from bound3d_ray.method.backends.gpu.vectors import BATCH_ENTRIES, dot
from bound3d_ray.method.geometry.grid import AXIS_BITS, CENTRE, MIXERS


def cell_keys(coord: Tensor, size: float) -> Tensor:
    cells = ((coord.double() * (1 / size)).floor().long() + CENTRE).clamp(1, 2 * CENTRE - 2)
    return (cells[:, 0] << AXIS_BITS | cells[:, 1]) << AXIS_BITS | cells[:, 2]


def scramble(value: Tensor) -> Tensor:
    # The masks make the shifts unsigned.
    mixed = value * MIXERS[0]
    return (mixed ^ mixed >> 29 & (1 << 35) - 1) * MIXERS[1] >> 33 & (1 << 31) - 1


class Grid:
    def __init__(self, coord: Tensor, size: float) -> None:
        self.coord, self.size = coord, size
        self.keys, self.order = cell_keys(coord, size).sort(stable=True)
        steps = torch.arange(-1, 2, device=coord.device)
        self.columns = ((steps[:, None] << 2 * AXIS_BITS) + (steps << AXIS_BITS)).flatten()


class Around:
    """The grid's points in the 27 cells around each query: nine runs of its sorted order."""

    def __init__(self, grid: Grid, queries: Tensor) -> None:
        self._grid, self._queries = grid, queries
        middle = cell_keys(queries, grid.size)[:, None] + grid.columns
        end = torch.searchsorted(grid.keys, middle + 2)
        self._so_far = (end - torch.searchsorted(grid.keys, middle - 1)).cumsum(1)
        self._shift = end - self._so_far
        self.count = self._so_far[:, -1]

    def nth(self, rows: Tensor | slice, number: Tensor) -> Tensor:
        """Those queries' points by their `number` (Q, W); an arbitrary one past the last."""
        run = torch.searchsorted(self._so_far[rows], number, right=True).clamp_(max=8)
        place = number + self._shift[rows].gather(1, run)
        return self._grid.order[place.clamp_(max=len(self._grid.order) - 1)]

    def batches(self, least_width: int = 1) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Queries (Q,), their points (Q, W) and the squared distances, infinite as padding.

        Queries go with others that have about as many points. Those with none are left out.
        """
        counts, order = self.count.sort()
        rising, end = counts.cpu().numpy(), len(counts)
        while end and rising[end - 1]:
            width = max(int(rising[end - 1]), least_width)
            alike = int(np.searchsorted(rising, rising[end - 1] // 2, "right"))
            start = max(alike, end - max(BATCH_ENTRIES // width, 1))
            rows, end = order[start:end], start
            number = torch.arange(width, device=rows.device).repeat(len(rows), 1)
            points = self.nth(rows, number)
            reach = self._grid.coord[points] - self._queries[rows, None]
            padding = number >= self.count[rows, None]
            yield rows, points, dot(reach, reach).masked_fill_(padding, torch.inf)
