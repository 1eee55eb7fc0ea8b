"""The storeys of a scan, and what of each is ceiling or wall."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph

_STEP = 0.2  # metres
_STOREY = 10  # steps from one floor to the next, at least
_LEAST_FLOOR, _LEAST_SHARE = 4.0, 0.15  # square metres, and of the largest floor
_LEAST_WALLS = 0.2  # of a floor's area. A roof has none above it
_MOST_STOREYS = 30
_BELOW_FLOOR, _HEAD_HEIGHT = 0.15, 1.5  # metres
_LEVEL, _UPRIGHT = 0.9, 0.5  # of a normal's height


class Storeys(NamedTuple):
    nodes: list[Ints]  # of each, from the top down
    may_be_cut: Bools  # for each patch: whether it hides the room when it faces away


def find_storeys(graph: Graph, boundaries: Boundaries) -> Storeys:
    floors, z = _floors(boundaries), boundaries.centre[:, 2]
    of_patch = np.searchsorted(floors[1:] - _BELOW_FLOOR, z)
    is_high = z - floors[of_patch] > _HEAD_HEIGHT
    is_tall = (np.bincount(boundaries.surface_of, is_high) > 0)[boundaries.surface_of]
    is_wall = (np.abs(boundaries.normal[:, 2]) < _UPRIGHT) & (
        is_tall | (boundaries.structure > 0.5)
    )
    of_node = np.searchsorted(floors[1:] - _BELOW_FLOOR, graph.coord[:, 2])
    members = (
        np.flatnonzero(of_node == storey).astype(np.int32)
        for storey in reversed(range(len(floors)))
    )
    return Storeys([nodes for nodes in members if len(nodes)], is_high | is_wall)


def _floors(boundaries: Boundaries) -> Floats:
    """The heights of large areas that face up and have walls above them, from the lowest."""
    z, area, upward = boundaries.centre[:, 2], boundaries.area, boundaries.normal[:, 2]
    steps, step = np.unique(np.floor(z / _STEP), return_inverse=True)
    level = np.bincount(step, area * (upward > _LEVEL))
    walls = np.r_[0, np.cumsum(np.bincount(step, area * (np.abs(upward) < _UPRIGHT)))]
    above = np.diff(walls[np.searchsorted(steps, [steps + 2, steps + _STOREY])], axis=0)[0]
    floor = level + np.r_[level[1:] * (np.diff(steps) == 1), 0]  # it may straddle two steps
    least = max(_LEAST_FLOOR, _LEAST_SHARE * floor.max())
    found: list[int] = []
    for candidate in np.flatnonzero((floor > least) & (above > _LEAST_WALLS * floor)):
        if not found or steps[candidate] - steps[found[-1]] > _STOREY:
            found.append(int(candidate))
    on_floors = ((upward > _LEVEL) & (step >= n) & (step <= n + 1) for n in found[:_MOST_STOREYS])
    heights = [np.average(z[rows], weights=area[rows]) for rows in on_floors]
    return np.array(heights or [np.quantile(z, 0.02)])
