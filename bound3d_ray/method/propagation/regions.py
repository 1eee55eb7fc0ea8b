"""The boundary region and the core: two thresholds, new seeds, and the arrival rate.

The confidence may come from anywhere; these rules do not ask.
"""

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints, as_type, kernel, library, precise
from bound3d_ray.method.geometry.grid import Grid, build_grid, cell_key, hash_cells, points_around
from bound3d_ray.method.geometry.vectors import dot, offset
from bound3d_ray.settings import RoundSettings


def trusted(confidence: Floats, in_band: Bools, settings: RoundSettings) -> Bools:
    exact = precise(confidence)
    sure = (exact >= settings.core_threshold) | in_band & (exact >= settings.boundary_threshold)
    return sure & (confidence > 0)


def arrival_rate(labelled: Bools, in_band: Bools) -> float:
    """The boundary arrival rate (BAR): the labelled share of the boundary region."""
    count = library(in_band).count_nonzero
    return int(count(labelled & in_band)) / max(int(count(in_band)), 1)


def seed_candidates(confidence: Floats, in_band: Bools, settings: RoundSettings) -> Ints:
    """The confident core nodes."""
    least = max(settings.seed_threshold, settings.core_threshold)
    sure = ~in_band & (confidence >= least) & (confidence > 0)
    return as_type(library(sure).where(sure)[0], "int32")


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
