"""Finds pieces of one plane that holes or furniture have separated."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, kernel
from bound3d_ray.method.boundaries.patches import Patches
from bound3d_ray.method.boundaries.surfaces import Surfaces
from bound3d_ray.method.geometry.grid import Grid, build_grid, hash_cells, points_around
from bound3d_ray.method.geometry.groups import least_of_each
from bound3d_ray.method.geometry.vectors import dot, offset, row

_LEAST_AREA = 0.08  # square metres
_LEAST_FLATNESS = 0.95
_LEAST_ALIGNMENT = 0.97  # cosine between the normals
_SAMPLE_SPACING = 0.2  # metres
_LARGEST_OFFSET = 0.05  # metres out of plane, plus half as much for each metre of the gap


class Gaps(NamedTuple):
    """The narrowest gap between each pair of coplanar surfaces."""

    first: Ints  # patches
    second: Ints
    width: Floats
    offset: Floats


def find_gaps(coord: Floats, patches: Patches, surfaces: Surfaces, largest: float) -> Gaps:
    surface_of = surfaces.of_patch[patches.of_node]
    planar = (surfaces.area > _LEAST_AREA) & (surfaces.flatness > _LEAST_FLATNESS) & (largest > 0)
    nodes = np.flatnonzero(planar[surface_of])
    cell = hash_cells(coord[nodes], _SAMPLE_SPACING)[1]
    key = surface_of[nodes] * np.int64(len(cell)) + cell
    is_new = np.diff(key, prepend=-1) != 0  # most nodes share it with the one before
    nodes = nodes[is_new][np.unique(key[is_new], return_index=True)[1]]
    samples, surface = coord[nodes], surface_of[nodes]
    grid = build_grid(samples, max(largest, _SAMPLE_SPACING))
    pairs = _nearest_coplanar(samples, surface, surfaces.normal, surfaces.area, grid)
    ends = pairs[:, :2].astype(np.int64).T
    best = least_of_each(surface[ends[0]] * np.int64(len(planar)) + surface[ends[1]], pairs[:, 2])
    width, off_plane = pairs[best, 2:].astype(np.float32).T
    first, second = patches.of_node[nodes[ends[:, best]]]
    return Gaps(first, second, np.maximum(width - _SAMPLE_SPACING, 0), off_plane)


@kernel
def _nearest_coplanar(
    samples: Floats, surface: Ints, normal: Floats, area: Floats, grid: Grid
) -> Floats:
    """Rows (sample, sample, distance, offset): from each to up to three larger surfaces."""
    found, count = np.empty((3 * len(samples), 4)), 0
    around, hosts = np.empty(len(samples), np.int32), np.empty(len(samples), np.int32)
    for cell in range(len(grid.keys)):
        candidates, here = points_around(grid, grid.keys[cell], around), -1
        for slot in range(grid.start[cell], grid.start[cell + 1]):
            i, begin = grid.order[slot], count
            if surface[i] != here:  # samples come surface by surface, so this is rare
                here, suitable = surface[i], 0
                for c in range(candidates):
                    hosts[suitable], other = around[c], surface[around[c]]
                    aligned = dot(row(normal, here), row(normal, other)) > _LEAST_ALIGNMENT
                    suitable += aligned and (area[other], other) > (area[here], here)
            for c in range(suitable):
                j, other = hosts[c], surface[hosts[c]]
                span = offset(samples, i, j)
                distance = np.sqrt(dot(span, span))
                off_plane = abs(dot(span, row(normal, other))) / (1 + distance / 2)
                if distance > grid.size or off_plane > _LARGEST_OFFSET:
                    continue
                place = begin
                while place < count and surface[int(found[place, 1])] != other:
                    place += 1
                if place == begin + 3 or (place < count and distance >= found[place, 2]):
                    continue
                found[place, 0], found[place, 1] = i, j
                found[place, 2], found[place, 3] = distance, off_plane
                count = max(count, place + 1)
    return found[:count]
