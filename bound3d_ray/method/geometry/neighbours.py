"""Exact neighbour searches on grids."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from bound3d_ray.arrays import Bools, Floats, Ints, index, inlined, kernel
from bound3d_ray.method.geometry.grid import Grid, build_grid, points_around
from bound3d_ray.method.geometry.vectors import dot, offset, row
from bound3d_ray.threads import in_spans, together

FARTHEST_NEIGHBOUR = 0.5  # metres

_LANES = 32  # loops that run a multiple of this need no scalar tail
_SPARE = 8  # candidates beyond those wanted that are cheaper to rank than to rule out
_MOST_GUESSES = 4
_LARGEST_RANKING = 96
_BYTES_TO_BITS = 0x0102040810204080  # a product's top byte then holds eight flags


def nearest_neighbours(coord: Floats, count: int, first_radius: float, limit: float) -> Ints:
    """Each point's `count` nearest others within `limit`, nearest first, as (N, count).

    A point with too few fills its row with its own index. `first_radius` changes only the speed.
    """
    table = np.empty((len(coord), count), np.int32)
    pending = np.ones(len(coord), np.bool_)
    for radius in widening_radii(first_radius, limit):
        grid = build_grid(coord, radius)
        asked = len(grid.keys), coord, grid, pending, table, radius >= limit
        in_spans(_search, *asked, weight=np.count_nonzero(pending) / max(len(grid.keys), 1))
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
    nearest = np.full(len(queries), -1, np.int32)
    squared = np.full(len(queries), radius**2, np.float32)
    asked, grid = together(*(partial(build_grid, part, radius) for part in (queries, targets)))
    cells, weight = len(asked.keys), len(queries) / max(len(asked.keys), 1)
    in_spans(_nearest, cells, queries, targets, asked, grid, nearest, squared, weight=weight)
    return nearest, np.where(nearest < 0, np.float32(np.inf), np.sqrt(squared))


def near_other_label(coord: Floats, label: Ints, radius: float) -> Bools:
    """Whether each point lies within `radius` of one with another label."""
    grid, near = build_grid(coord, radius), np.zeros(len(coord), np.bool_)
    cells = len(grid.keys)
    in_spans(_mark_near, cells, coord, label, grid, near, weight=len(coord) / cells)
    return near


@kernel
def _mark_near(coord: Floats, label: Ints, grid: Grid, near: Bools, first: int, end: int) -> None:
    around, others = np.empty(len(coord), np.int32), np.empty(len(coord), np.int32)
    for cell in range(first, end):
        count, listed_for, rivals = points_around(grid, grid.keys[cell], around), -1, 0
        for i in grid.order[grid.start[cell] : grid.start[cell + 1]]:
            if label[i] != listed_for:
                listed_for, rivals = label[i], 0
                for j in around[:count]:
                    others[rivals] = j
                    rivals += label[j] != listed_for
            for j in others[:rivals]:
                if dot(offset(coord, i, j), offset(coord, i, j)) < grid.size**2:
                    near[i] = True
                    break


@inlined
def _gather(coord: Floats, ids: Ints, count: int, packed: Floats) -> int:
    """Lays candidates out by axis, so that distances vectorise. Returns their padded count."""
    for c in range(count):
        packed[0, c], packed[1, c], packed[2, c] = row(coord, ids[c])
    padded = count + _LANES - 1 & -_LANES
    for c in range(count, padded):
        packed[0, c] = packed[1, c] = packed[2, c] = np.inf
    return padded


@inlined
def _measure(packed: Floats, count: int, coord: Floats, i: int, squared: Floats) -> None:
    x, y, z = row(coord, i)
    for c in range(count):
        dx, dy, dz = packed[0, c] - x, packed[1, c] - y, packed[2, c] - z
        squared[c] = dx * dx + dy * dy + dz * dz


@kernel
def _nearest(
    queries: Floats,
    targets: Floats,
    asked: Grid,
    grid: Grid,
    nearest: Ints,
    least: Floats,
    first: int,
    end: int,
) -> None:
    room = len(targets) + _LANES
    ids, squared = np.empty(room, np.int32), np.empty(room, np.float32)
    packed = np.empty((3, room), np.float32)
    for cell in range(first, end):
        count = points_around(grid, asked.keys[cell], ids)
        padded = _gather(targets, ids, count, packed)
        for slot in range(asked.start[cell], asked.start[cell + 1]):
            i = asked.order[slot]
            _measure(packed, padded, queries, i, squared)
            best, bound = -1, least[i]
            for c in range(count):
                if squared[c] < bound:
                    best, bound = c, squared[c]
            if best >= 0:
                nearest[i], least[i] = ids[best], bound


@kernel
def _search(
    coord: Floats, grid: Grid, pending: Bools, table: Ints, last: bool, begin: int, end: int
) -> None:
    """Fills the pending rows that have enough neighbours within one cell size."""
    start, order, room = grid.start, grid.order, len(coord) + 64
    ids, squared = np.empty(room, np.int32), np.empty(room, np.float32)
    packed, flags = np.empty((3, room), np.float32), np.zeros(room & -8, np.uint8)
    # A positive float's bits sort as it does.
    bits, words = squared.view(np.int32), flags.view(np.uint64)
    kept, kept_bits = np.empty(room, np.int32), np.empty(room, np.int32)
    wanted = table.shape[1] + 1  # a point finds itself too
    ranked = np.empty(wanted + 1, np.int32)
    guess = widest = np.float32(grid.size**2)
    for cell in range(begin, end):
        count = 0
        for slot in range(start[cell], start[cell + 1]):
            i = index(order[slot])
            if not pending[i]:
                continue
            if count == 0:
                count = _gather(coord, ids, points_around(grid, grid.keys[cell], ids), packed)
            _measure(packed, count, coord, i, squared)
            guess, found = _tight_bound(squared, count, wanted, guess, widest)
            if found < wanted and not last:
                continue
            for c in range(count):
                flags[c] = squared[c] <= guess
            found = 0
            for first in range(0, count, _LANES):
                mask = _flag_bits(words, first)
                while mask:
                    c, mask = index(first + trailing_zeros(mask)), mask & mask - 1
                    kept[found], kept_bits[found] = ids[c], bits[c]
                    found += ids[c] != i
            _write_least(kept, kept_bits, found, ranked, table, i)
            pending[i] = False


@inlined
def _tight_bound(
    squared: Floats, count: int, wanted: int, guess: Any, widest: Any
) -> tuple[Any, int]:
    """A bound that few more than `wanted` lie within, or else the `widest`; and how many do."""
    enough, within = widest, -1
    for attempt in range(_MOST_GUESSES + 1):
        found = np.int32(0)
        for c in range(count):
            found = np.int32(found + np.int32(squared[c] <= guess))
        if found >= wanted or guess == widest:
            enough, within = guess, int(found)
        if within >= 0 and (within <= wanted + _SPARE or attempt >= _MOST_GUESSES - 1):
            break
        # On a surface, the count grows as the squared radius does.
        guess = min(np.float32(guess * (wanted + _SPARE / 2) / found), enough)
        if attempt == _MOST_GUESSES - 1 or guess == 0:
            guess = enough
    return enough, within


@inlined
def _flag_bits(words: Ints, first: int) -> Any:
    """The `_LANES` byte flags from `first` on, as the bits of one number."""
    mask = np.uint64(0)
    for word in range(_LANES // 8):
        eight = words[index((first >> 3) + word)] * np.uint64(_BYTES_TO_BITS) >> np.uint64(56)
        mask |= eight << np.uint64(8 * word)
    return np.int64(mask)


@inlined
def _write_least(ids: Ints, keys: Ints, count: int, ranked: Ints, table: Ints, i: int) -> None:
    """Writes the `ids` of the least keys to a row, in order. The id breaks ties."""
    wanted, padded = table.shape[1], count + _LANES - 1 & -_LANES
    for c in range(count, padded):
        keys[c] = np.iinfo(np.int32).max
    for place in range(wanted):
        ranked[place] = i
    if count > _LARGEST_RANKING:
        for place in range(wanted):
            for c in range(place + 1, count):
                if (keys[c], ids[c]) < (keys[place], ids[place]):
                    keys[c], keys[place], ids[c], ids[place] = (
                        keys[place],
                        keys[c],
                        ids[place],
                        ids[c],
                    )
        count, padded = wanted, wanted
    # Counting ranks has no branch to mispredict, which beats any sort at this size.
    for c in range(count):
        key, point, rank = keys[c], ids[c], np.int32(0)
        for other in range(padded):
            before = (keys[other] < key) | (keys[other] == key) & (ids[other] < point)
            rank = np.int32(rank + np.int32(before))
        ranked[min(index(rank), wanted)] = point
    for place in range(wanted):
        table[i, place] = ranked[place]
