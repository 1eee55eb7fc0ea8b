"""Which voxel feeds which in a sparse convolution, by MinkowskiEngine's conventions."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from bound3d_ray.models.sparse.cpu_convolution import Pairs, list_pairs

_AXIS_BITS = 17
_CENTRE = 1 << (_AXIS_BITS - 1)
_SHIFTS = (2 * _AXIS_BITS, _AXIS_BITS, 0)
_MOST_SCENES = 1 << (63 - 3 * _AXIS_BITS)
FARTHEST_CELL = _CENTRE - 256  # leaves room for the widest kernel at the coarsest stride


class Neighbours:
    """`table[k, p]` is the input row that feeds output row `p` through offset `k`, or -1."""

    def __init__(self, table: Tensor) -> None:
        self.table = table

    @cached_property
    def pairs(self) -> Pairs:
        return list_pairs(self.table.numpy())


class KernelMap(NamedTuple):
    forward: Neighbours
    backward: Neighbours  # the same links, from the input's side
    mirrored: bool  # whether `backward` numbers the offsets from the other end


class Level:
    """The occupied voxels at one stride, as sorted keys, with their kernel maps."""

    def __init__(self, keys: Tensor, stride: int = 1) -> None:
        self.keys, self.stride = keys, stride
        self._within: dict[int, KernelMap] = {}

    def cells(self) -> Tensor:
        """(N, 4) rows of scene, x, y, z, in input units."""
        axes = [(self.keys >> shift) % (2 * _CENTRE) - _CENTRE for shift in _SHIFTS]
        return torch.stack([self.keys >> 3 * _AXIS_BITS, *axes], 1).int()

    def within(self, size: int) -> KernelMap:
        """For a centred kernel of odd `size` that keeps these voxels."""
        if size not in self._within:
            neighbours = Neighbours(self._search(size))
            self._within[size] = KernelMap(neighbours, neighbours, mirrored=True)
        return self._within[size]

    @cached_property
    def halved(self) -> tuple["Level", KernelMap]:
        """The level at twice the stride, and the map of a 2x2x2 kernel that leads there."""
        odd_bits = sum(self.stride << shift for shift in _SHIFTS)
        keys, parent = torch.unique(self.keys & ~odd_bits, return_inverse=True)
        x, y, z = ((self.keys & self.stride << shift) > 0 for shift in _SHIFTS)
        offset, child = x + 2 * y + 4 * z, torch.arange(len(parent), device=parent.device)
        down, up = (keys.new_full((8, len(n)), -1, dtype=torch.int32) for n in (keys, child))
        down[offset, parent], up[offset, child] = child.int(), parent.int()
        return Level(keys, 2 * self.stride), KernelMap(Neighbours(down), Neighbours(up), False)

    def _search(self, size: int) -> Tensor:
        # Voxels stacked along z are adjacent in key order, so one search serves a whole column.
        steps = (torch.arange(size, device=self.keys.device) - size // 2) * self.stride
        columns = (steps[:, None] << _SHIFTS[1]) + (steps << _SHIFTS[0]) + steps[0]
        wanted = self.keys + columns.view(-1, 1)
        row = torch.searchsorted(self.keys, wanted, out_int32=True)
        keys = torch.cat([self.keys, self.keys.new_full((1,), -1)])
        table = row.new_empty((size, *row.shape))
        for layer in table:
            found = (keys.index_select(0, row.view(-1)).view_as(row) == wanted).int()
            torch.mul(row + 1, found, out=layer)
            row += found
            wanted += self.stride
        return table.view(size**3, -1).sub_(1)


def cell_keys(cells: Tensor) -> Tensor:
    """A number for each row of `cells` (N, 4), which sorts by scene, then by x, y and z."""
    scene, axes = cells[:, 0].long(), cells[:, 1:].long()
    if (axes.abs() > FARTHEST_CELL).any() | (scene < 0).any() | (scene >= _MOST_SCENES).any():
        raise ValueError(f"cells must lie within ±{FARTHEST_CELL}, in {_MOST_SCENES} scenes")
    keys = scene << 3 * _AXIS_BITS
    for axis, shift in enumerate(_SHIFTS):
        keys |= axes[:, axis] + _CENTRE << shift
    return keys


def first_level(cells: Tensor) -> tuple[Level, Tensor]:
    """The level of distinct `cells` (N, 4), and the rows of `cells` in the level's order."""
    keys, order = cell_keys(cells).sort()
    if (keys[1:] == keys[:-1]).any():
        raise ValueError("cells must be distinct")
    return Level(keys), order
