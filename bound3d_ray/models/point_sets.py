"""Points at one scale: their neighbours, and their pooling onto a coarser grid."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from bound3d_ray.method.backends.gpu import neighbours as gpu_neighbours
from bound3d_ray.method.geometry import neighbours as cpu_neighbours
from bound3d_ray.models.backbones import Points
from bound3d_ray.models.layers import dense, gather
from bound3d_ray.models.sparse.maps import cell_keys

REACH = 16.0  # cells beyond which a point is no neighbour


class Around(NamedTuple):
    """Each point, then its nearest others in order. Where too few are in reach, itself again."""

    rows: Tensor  # (N, K)
    offset: Tensor  # (N, K, 3) from the point to each

    def absent(self) -> Tensor:
        """(N, K): the places that only fill a row."""
        absent = self.rows == self.rows[:, :1]
        absent[:, 0] = False
        return absent


class PointSet:
    """Points sorted by scene, in units of the cell that they were thinned to."""

    def __init__(self, coord: Tensor, scene: Tensor) -> None:
        self.coord, self.scene = coord, scene

    @cached_property
    def sizes(self) -> list[int]:
        return torch.unique_consecutive(self.scene, return_counts=True)[1].tolist()

    def nearest(self, count: int) -> Tensor:
        """`Around.rows`. Each scene is searched alone, so that none can affect another."""
        itself = torch.arange(len(self.coord), device=self.coord.device)[:, None]
        search = cpu_neighbours.nearest_neighbours, gpu_neighbours.nearest_neighbours
        others = [
            on_its_device(*search, coord, count - 1, 0.75 * count**0.5, REACH) + rows[0]
            for coord, rows in zip(
                self.coord.split(self.sizes), itself.split(self.sizes), strict=True
            )
        ]
        return torch.cat([itself, torch.cat(others)], 1)

    def around(self, count: int) -> Around:
        rows = self.nearest(count)
        return Around(rows, gather(self.coord, rows) - self.coord[:, None])

    def pooled(self, size: float) -> tuple["PointSet", Tensor]:
        """The mean point of each cell of `size`, and each point's row among those."""
        coord = self.coord / size
        keys = cell_keys(torch.cat([self.scene[:, None], coord.floor().long()], 1))
        cells, parent, members = torch.unique(keys, return_inverse=True, return_counts=True)
        total = coord.new_zeros((len(cells), 3)).index_add_(0, parent, coord)
        scene = torch.empty_like(cells).scatter_(0, parent, self.scene)
        return PointSet(total / members[:, None], scene), parent


def in_cell_order(points: Points) -> tuple[PointSet, Tensor, Tensor]:
    """The set, the input's rows in its order, and its rows in the input's order.

    The order breaks ties between equally near neighbours, so it must not be the input's.
    """
    order = cell_keys(points.cells).argsort(stable=True)
    return PointSet(points.coord[order], points.cells[order, 0].long()), order, order.argsort()


def on_its_device(
    compiled: Callable[..., Any], of_tensors: Callable[..., Any], *arguments: Any
) -> Any:
    """Numba's form of a function on a CPU, and elsewhere the tensor form that equals it."""
    if not is_compiled_for(arguments[0]):
        return of_tensors(*arguments)
    result = compiled(
        *(argument.numpy() if isinstance(argument, Tensor) else argument for argument in arguments)
    )
    return [*map(torch.from_numpy, result)] if type(result) is tuple else torch.from_numpy(result)


def is_compiled_for(values: Tensor) -> bool:
    return values.is_cpu and values.dtype == torch.float32


class GridPool(nn.Module):
    """Projects features, and keeps each cell's largest."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.project = dense(inputs, outputs)

    def forward(self, feat: Tensor, parent: Tensor, cells: int) -> Tensor:
        feat = self.project(feat)
        least = feat.new_full((cells, feat.shape[1]), -1)
        return least.scatter_reduce(0, parent[:, None].expand_as(feat), feat, "amax")


class Unpool(nn.Module):
    """Hands each cell's features back to its points, on top of those that they had."""

    def __init__(self, inputs: int, skipped: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.fine = dense(inputs, outputs), dense(skipped, outputs)

    def forward(self, feat: Tensor, skipped: Tensor, parent: Tensor) -> Tensor:
        return gather(self.coarse(feat), parent) + self.fine(skipped)
