"""Points sorted into cubic cells, for thinning and for searching."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, inlined, kernel
from bound3d_ray.method.geometry.groups import group_members
from bound3d_ray.threads import in_spans, joined, together

AXIS_BITS = 21
CENTRE = 1 << (AXIS_BITS - 1)
MIXERS = 0x2545F4914F6CDD1D, 0x369DEA0F31A53F85


class Grid(NamedTuple):
    """Occupied cells in key order. Cell `c` holds the points `order[start[c]:start[c + 1]]`."""

    keys: Ints
    start: Ints
    order: Ints
    size: float


class CellSet(NamedTuple):
    """A hash table from a cell's key to its place in `keys`."""

    keys: Ints
    table: Ints


@inlined
def cell_key(x: float, y: float, z: float, size: float) -> int:
    """Packs a cell's position so that cells stacked along z have consecutive keys."""
    key, scale = 0, 1 / size
    for value in (x, y, z):
        cell = min(max(int(np.floor(value * scale)) + CENTRE, 1), 2 * CENTRE - 2)
        key = key << AXIS_BITS | cell
    return key


@inlined
def scramble(value: int) -> int:
    """A 31-bit hash: randomness that does not depend on the order of work."""
    # Unsigned throughout: the compiler assumes that signed products never overflow.
    mixed = np.uint64(value) * np.uint64(MIXERS[0])
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(MIXERS[1])
    return np.int64(mixed >> np.uint64(33))  # type: ignore[return-value]


@inlined
def find_slot(keys: Ints, table: Ints, key: int) -> int:
    """Where a `CellSet`'s table holds `key`, or the empty slot (-1) where it would go."""
    slot = scramble(key) & len(table) - 1
    while table[slot] >= 0 and keys[table[slot]] != key:
        slot = slot + 1 & len(table) - 1
    return slot


@kernel
def _number_cells(coord: Floats, size: float, table: Ints, keys: Ints, cell: Ints) -> int:
    # In a pass of their own, the keys do not wait for the table's mispredicted branches.
    for i in range(len(coord)):
        keys[i] = cell_key(coord[i, 0], coord[i, 1], coord[i, 2], size)
    count = 0
    for i in range(len(coord)):
        key = keys[i]
        slot = find_slot(keys, table, key)
        if table[slot] < 0:
            table[slot], keys[count] = count, key
            count += 1
        cell[i] = table[slot]
    return count


def hash_cells(coord: Floats, size: float) -> tuple[CellSet, Ints]:
    """The occupied cells as they are first met, and each point's index among them."""
    table = np.full(1 << (3 * len(coord) // 2 + 1).bit_length(), -1, np.int32)
    keys, cell = np.empty(len(coord), np.int64), np.empty(len(coord), np.int32)
    return CellSet(keys[: _number_cells(coord, float(size), table, keys, cell)], table), cell


def sorted_cells(coord: Floats, size: float) -> tuple[Ints, Ints]:
    """The sorted keys of the occupied cells, and each point's index among them."""
    parts = in_spans(_sorted_cells, len(coord), coord, size, weight=0.1)
    if len(parts) == 1:
        return parts[0]
    keys = np.sort(np.concatenate([own for own, _ in parts]), kind="stable")  # merges sorted runs
    keys = keys[np.r_[True, keys[1:] != keys[:-1]]]
    return keys, joined(together(*(partial(_among, keys, *part) for part in parts)))


def _sorted_cells(coord: Floats, size: float, first: int, end: int) -> tuple[Ints, Ints]:
    cells, cell = hash_cells(coord[first:end], size)
    keys = np.sort(cells.keys)  # several times as fast as `argsort`
    return keys, _ranks(cells, keys).take(cell)


def _among(keys: Ints, own: Ints, cell: Ints) -> Ints:
    return np.searchsorted(keys, own).astype(np.int32).take(cell)


@kernel
def _ranks(cells: CellSet, ordered: Ints) -> Ints:
    (keys, table), rank = cells, np.empty(len(ordered), np.int32)
    for place in range(len(ordered)):
        rank[table[find_slot(keys, table, ordered[place])]] = place
    return rank


def build_grid(coord: Floats, size: float) -> Grid:
    keys, cell = sorted_cells(coord, size)
    return Grid(keys, *group_members(cell, len(keys)), float(size))


@inlined
def points_around(grid: Grid, key: int, found: Ints) -> int:
    """Lists the points of the 27 cells around `key` in `found`, and returns how many."""
    keys, start, order = grid.keys, grid.start, grid.order
    count = low = 0
    for column in range(9):
        middle = key + (column // 3 - 1 << 2 * AXIS_BITS) + (column % 3 - 1 << AXIS_BITS)
        span = len(keys) - low
        while span > 1:
            half = span // 2
            low += half * (keys[low + half - 1] < middle - 1)
            span -= half
        if span and keys[low] < middle - 1:
            low += 1
        first = start[low]
        while low < len(keys) and keys[low] <= middle + 1:
            low += 1
        for slot in range(first, start[low]):
            found[count] = order[slot]
            count += 1
    return count
