"""Exact neighbour searches on grids."""

from collections.abc import Iterator

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints, kernel
from bound3d_ray.geometry.grid import Grid, build_grid, points_around

_SMALL_SORT = 64


def nearest_neighbours(coord: Floats, count: int, first_radius: float, limit: float) -> Ints:
    """Each point's `count` nearest others within `limit`, nearest first, as (N, count).

    A point with too few fills its row with its own index. `first_radius` changes only the speed.
    """
    table = np.empty((len(coord), count), np.int32)
    pending = np.ones(len(coord), np.bool_)
    for radius in widening_radii(first_radius, limit):
        _search(coord, build_grid(coord, radius), pending, table, radius >= limit)
        if not pending.any():
            break
    return table


def widening_radii(radius: float, limit: float) -> Iterator[float]:
    while radius < limit:
        yield radius
        radius *= 1.8
    yield limit


def distance_to_marked(coord: Floats, marked: Bools, radius: float) -> Floats:
    """How far each point is from a marked one; infinite from `radius` on."""
    distance = np.zeros(len(coord), np.float32)
    distance[~marked] = nearest_within(coord[~marked], coord[marked], radius)[1]
    return distance


def nearest_within(queries: Floats, targets: Floats, radius: float) -> tuple[Ints, Floats]:
    """Each query's nearest target and its distance; -1 and infinity where none is that near."""
    index = np.full(len(queries), -1, np.int32)
    squared = np.full(len(queries), radius**2, np.float32)
    grids = build_grid(queries, radius), build_grid(targets, radius)
    _nearest(queries, targets, *grids, index, squared)
    return index, np.where(index < 0, np.float32(np.inf), np.sqrt(squared))


@kernel
def _gather(coord: Floats, ids: Ints, count: int, packed: Floats) -> None:
    """Lays candidates out by axis, so that distances to them vectorise."""
    for c in range(count):
        for axis in range(3):
            packed[axis, c] = coord[ids[c], axis]


@kernel
def _measure(packed: Floats, count: int, coord: Floats, i: int, squared: Floats) -> None:
    x, y, z = coord[i, 0], coord[i, 1], coord[i, 2]
    for c in range(count):
        dx, dy, dz = packed[0, c] - x, packed[1, c] - y, packed[2, c] - z
        squared[c] = dx * dx + dy * dy + dz * dz


@kernel
def _nearest(
    queries: Floats, targets: Floats, asked: Grid, grid: Grid, index: Ints, least: Floats
) -> None:
    ids, squared = np.empty(len(targets), np.int32), np.empty(len(targets), np.float32)
    packed = np.empty((3, len(targets)), np.float32)
    for cell in range(len(asked.keys)):
        count = points_around(grid, asked.keys[cell], ids)
        _gather(targets, ids, count, packed)
        for slot in range(asked.start[cell], asked.start[cell + 1]):
            i = asked.order[slot]
            _measure(packed, count, queries, i, squared)
            best, bound = -1, least[i]
            for c in range(count):
                if squared[c] < bound:
                    best, bound = c, squared[c]
            if best >= 0:
                index[i], least[i] = ids[best], bound


@kernel
def _search(coord: Floats, grid: Grid, pending: Bools, table: Ints, last: bool) -> None:
    """Fills the pending rows that have enough neighbours within one cell size."""
    start, order, wanted = grid.start, grid.order, table.shape[1]
    ids, squared = np.empty(len(coord), np.int32), np.empty(len(coord), np.float32)
    packed = np.empty((3, len(coord)), np.float32)
    bits = squared.view(np.int32)
    kept = np.empty(len(coord) + 16, np.int64)
    bound = np.float32(grid.size**2)
    for cell in range(len(grid.keys)):
        count = 0
        for slot in range(start[cell], start[cell + 1]):
            i = order[slot]
            if not pending[i]:
                continue
            if count == 0:
                count = points_around(grid, grid.keys[cell], ids)
                _gather(coord, ids, count, packed)
            _measure(packed, count, coord, i, squared)
            found = 0
            for c in range(count):
                # A positive float's bits sort as it does, and the index breaks ties.
                kept[found] = np.int64(bits[c]) << 32 | ids[c]
                found += (squared[c] <= bound) & (ids[c] != i)
            if found >= wanted or last:
                _write_least(kept, found, table, i)
                pending[i] = False


@kernel
def _write_least(keys: Ints, count: int, table: Ints, row: int) -> None:
    """Writes the low halves of the least keys to a row, in order."""
    wanted = table.shape[1]
    for c in range(count, wanted):
        table[row, c] = row
    if count > _SMALL_SORT:
        for place in range(wanted):
            for c in range(place + 1, count):
                if keys[c] < keys[place]:
                    keys[c], keys[place] = keys[place], keys[c]
        count = wanted
    # Counting ranks has no branch to mispredict, which beats any sort at this size.
    padded = count + 15 & ~15
    for c in range(count, padded):
        keys[c] = 1 << 62 | 1 << 61 | 1 << 60
    for c in range(count):
        key, rank = keys[c], 0
        for other in range(padded):
            rank += keys[other] < key
        if rank < wanted:
            table[row, rank] = key & 0xFFFFFFFF
