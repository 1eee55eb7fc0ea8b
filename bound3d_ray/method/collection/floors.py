"""The height of the floor beneath each node, on any storey and along ramps."""

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints, kernel
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.grid import Grid, build_grid, hash_cells, points_around
from bound3d_ray.method.geometry.groups import first_of_each, group_means
from bound3d_ray.method.geometry.vectors import dot, offset

_LEAST_UPWARD = 0.9  # of a floor's normal
_LEAST_AREA = 0.5  # square metres
# The rest is in metres.
_CELL = np.array([0.4, 0.4, 0.1], np.float32)
_STEP, _TALLEST_FURNITURE = 0.3, 2.2
_BESIDE = 1.5  # how far away the floor that furniture stands on may be seen
_HEADROOM = 1.2
_ABOVE = 0.12  # how far a floor may lie above what stands on it; less than any slab
_SEARCH_RADII = (3.0, 12.0, 48.0)


def floor_heights(coord: Floats, boundaries: Boundaries) -> Floats:
    """(M,). Where a scan shows no floor, its lowest points stand in."""
    cells, cell_of = hash_cells(coord / _CELL, 1)
    centres = group_means(coord, np.ones(len(coord), np.float32), cell_of, len(cells.keys))[0]
    floors = _floor_samples(coord, boundaries, cell_of, centres)
    height = np.full(len(centres), np.nan, np.float32)
    for radius in _SEARCH_RADII:
        if not len(floors) or not len(pending := np.flatnonzero(np.isnan(height))):
            break
        floors = floors[first_of_each(hash_cells(floors, radius / 6)[1])]
        places = np.concatenate([floors, centres[pending]])
        grids = build_grid(floors, radius), build_grid(centres[pending], radius)
        height[pending] = _nearest_floor(places, *grids)
    height[np.isnan(height)] = np.quantile(centres[:, 2], 0.02)
    return height[cell_of]


def _floor_samples(coord: Floats, boundaries: Boundaries, cell_of: Ints, centres: Floats) -> Floats:
    """Places on level surfaces that stand on no other, and that have room to stand on."""
    level = (boundaries.normal[:, 2] > _LEAST_UPWARD) & (boundaries.surface_area > _LEAST_AREA)
    nodes = np.flatnonzero(level[boundaries.patch_of])
    nodes = nodes[first_of_each(cell_of[nodes])]
    patch, samples = boundaries.patch_of[nodes], coord[nodes]
    if not len(nodes):
        return samples
    surroundings = centres[first_of_each(hash_cells(centres, 0.5)[1])]
    places = np.concatenate([samples, surroundings])
    raised, has_headroom = _surveyed(
        places, boundaries.surface_area[patch], build_grid(places, _TALLEST_FURNITURE)
    )
    surface = boundaries.surface_of[patch]
    count = np.bincount(surface)
    is_floor = (2 * np.bincount(surface, raised) < count) & (np.bincount(surface, has_headroom) > 0)
    return samples[is_floor[surface]]


@kernel
def _surveyed(places: Floats, area: Floats, grid: Grid) -> tuple[Bools, Bools]:
    """For the samples, which come first: whether a floor lies below, and a wall rises beside."""
    raised, has_headroom = np.zeros(len(area), np.bool_), np.zeros(len(area), np.bool_)
    around = np.empty(len(places), np.int32)
    for cell in range(len(grid.keys)):
        count = points_around(grid, grid.keys[cell], around)
        for i in grid.order[grid.start[cell] : grid.start[cell + 1]]:
            if i >= len(area):
                break
            for j in around[:count]:
                x, y, z = offset(places, i, j)
                if x * x + y * y < _BESIDE**2:
                    has_headroom[i] |= _HEADROOM < z < _TALLEST_FURNITURE
                    if j < len(area) and 5 * area[j] > area[i]:
                        raised[i] |= _STEP < -z < _TALLEST_FURNITURE
    return raised, has_headroom


@kernel
def _nearest_floor(places: Floats, floors: Grid, asked: Grid) -> Floats:
    """`places` holds the floors and then those asked about. NaN where none is within a cell."""
    first = len(floors.order)
    height, around = np.full(len(asked.order), np.nan, np.float32), np.empty(first, np.int32)
    for cell in range(len(asked.keys)):
        count = points_around(floors, asked.keys[cell], around)
        for i in asked.order[asked.start[cell] : asked.start[cell + 1]]:
            least = floors.size**2
            for j in around[:count]:
                span = offset(places, first + i, j)
                if dot(span, span) < least and span[2] < _ABOVE:
                    least, height[i] = dot(span, span), places[j, 2]
    return height
