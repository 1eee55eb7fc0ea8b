"""Cuts a cloud into overlapping tiles of bounded size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints


class Tile(NamedTuple):
    rows: Ints
    own: Bools  # each point is one tile's own, and only context in the others


def cut_tiles(coord: Floats, most: int, overlap: float) -> Iterator[Tile]:
    """Halves tiles across their longest side. The overlap narrows where it would fill a tile."""
    waiting = [Tile(np.arange(len(coord)), np.ones(len(coord), np.bool_))]
    while waiting:
        rows, own = waiting.pop()
        if len(rows) <= most:
            yield Tile(rows, own)
            continue
        places, count = coord[rows], np.count_nonzero(own)
        if count <= most // 4:
            nearest = np.argpartition(np.where(own, -1, _outside(places, own)), most)[:most]
            yield Tile(rows[nearest], own[nearest])
            continue
        inside = np.flatnonzero(own)
        along = places[inside, np.ptp(places[inside], axis=0).argmax()]
        for half in np.array_split(inside[np.argpartition(along, count // 2)], [count // 2]):
            mine = np.zeros(len(rows), np.bool_)
            mine[half] = True
            near = _outside(places, mine) <= overlap
            waiting.append(Tile(rows[near], mine[near]))


def _outside(places: Floats, own: Bools) -> Floats:
    """How far each place lies outside the box around the `own` ones."""
    return np.maximum(places[own].min(0) - places, places - places[own].max(0)).max(1)
