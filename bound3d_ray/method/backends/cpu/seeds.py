"""Keeps new seeds apart."""

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints, kernel
from bound3d_ray.method.geometry.grid import Grid, build_grid, cell_key, hash_cells, points_around
from bound3d_ray.method.geometry.vectors import dot, offset


def spaced_apart(
    coord: Floats, confidence: Floats, nodes: Ints, earlier: Ints, spacing: float
) -> Ints:
    """The most confident `nodes` that keep their distance from each other and the `earlier`."""
    # One candidate a small cell keeps the spacing test cheap on dense clouds.
    cells, cell = hash_cells(coord[nodes], spacing / 2)
    candidates = np.empty(len(cells.keys), np.int32)
    candidates[cell] = nodes
    candidates = candidates[np.argsort(-confidence[candidates], kind="stable")]
    everything = np.concatenate([earlier, candidates])
    places = coord[everything]
    keep = _spaced(places, build_grid(places, spacing), len(earlier))
    return candidates[keep[len(earlier) :]]


@kernel
def _spaced(coord: Floats, grid: Grid, fixed: int) -> Bools:
    """Keeps the first `fixed` points, then each that is a cell's size from all kept before it."""
    keep, around = np.ones(len(coord), np.bool_), np.empty(len(coord), np.int32)
    for i in range(len(coord)):
        if not keep[i]:
            continue
        key = cell_key(coord[i, 0], coord[i, 1], coord[i, 2], grid.size)
        for c in range(points_around(grid, key, around)):
            j = around[c]
            if (
                j > i
                and j >= fixed
                and dot(offset(coord, i, j), offset(coord, i, j)) < grid.size**2
            ):
                keep[j] = False
    return keep
