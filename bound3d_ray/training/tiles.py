"""Cuts a cloud into overlapping tiles of bounded size."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints


class Tile(NamedTuple):
    rows: Ints
    is_inner: Bools  # each point is inner to one tile, and only context in the others


def cut_tiles(coord: Floats, most: int, overlap: float) -> Iterator[Tile]:
    """Halves tiles across their longest side. The overlap narrows where it would fill a tile."""
    waiting = [Tile(np.arange(len(coord)), np.ones(len(coord), np.bool_))]
    while waiting:
        rows, is_inner = waiting.pop()
        if len(rows) <= most:
            yield Tile(rows, is_inner)
            continue
        places, count = coord[rows], np.count_nonzero(is_inner)
        if count <= most // 4:
            nearest = np.argpartition(np.where(is_inner, -1, _outside(places, is_inner)), most)[
                :most
            ]
            yield Tile(rows[nearest], is_inner[nearest])
            continue
        inside = np.flatnonzero(is_inner)
        along = places[inside, np.ptp(places[inside], axis=0).argmax()]
        for half in np.array_split(inside[np.argpartition(along, count // 2)], [count // 2]):
            mine = np.zeros(len(rows), np.bool_)
            mine[half] = True
            near = _outside(places, mine) <= overlap
            waiting.append(Tile(rows[near], mine[near]))


def _outside(places: Floats, is_inner: Bools) -> Floats:
    """How far each place lies outside the box around the inner ones."""
    return np.maximum(places[is_inner].min(0) - places, places - places[is_inner].max(0)).max(1)
