"""Moves noisy points onto their surfaces, and keeps the creases and steps between those."""

import math

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints, index, kernel
from bound3d_ray.method.geometry.cells import Cells, average_cells
from bound3d_ray.method.geometry.neighbours import FARTHEST_NEIGHBOUR, nearest_neighbours
from bound3d_ray.method.geometry.normals import NO_MOMENTS, add_moments, plane_of, sharpen_normals
from bound3d_ray.method.geometry.vectors import advance, dot, minus, offset, row

_NOISE_PER_STAGE = 0.008  # metres
_CELL_DEVIATIONS = 2.0  # in smaller cells, a dense surface is as thick as a neighbourhood is wide
_NEIGHBOURS = 24
_PASSES = 3
# What makes a neighbour count a quarter as much.
_HEIGHT = 2.0  # over the plane, in standard deviations of the noise
_TURN = 0.3  # the sine between the normals
_TINT = 0.06  # CIELAB / 100


def denoise(points: Floats, colour: Bytes | None, voxel: float, noise: float) -> Floats:
    """Each stage leaves the surfaces thinner, so that the next finds its neighbours along them."""
    size = max(_CELL_DEVIATIONS * noise, voxel)
    for _ in range(math.ceil(noise / _NOISE_PER_STAGE)):
        cells = average_cells(points, colour, size)
        points = _project(points, cells.of_point, *_local_planes(cells, size, noise))
    return points


def _local_planes(cells: Cells, size: float, noise: float) -> tuple[Floats, Floats]:
    """Each cell's foot on its surface, and the normal there.

    A bilateral filter: each pass fits planes to where the last one left the cells, so it reaches
    farther along a surface while the neighbours on other surfaces count ever less.
    """
    first_radius = 1.1 * size * _NEIGHBOURS**0.5
    neighbours = nearest_neighbours(cells.coord, _NEIGHBOURS, first_radius, FARTHEST_NEIGHBOUR)
    foot, height = cells.coord, _HEIGHT * noise
    rough, centre, residual = _refit(cells, neighbours, foot, np.zeros_like(foot), height)
    # A plane across a crease would round it off, so the cells there start from one of its sides.
    normal = sharpen_normals(foot, neighbours, rough, centre, residual)
    for _ in range(_PASSES):
        normal, foot, _ = _refit(cells, neighbours, foot, normal, height)
    return foot, normal


@kernel
def _refit(
    cells: Cells, neighbours: Ints, foot: Floats, normal: Floats, height: float
) -> tuple[Floats, Floats, Floats]:
    """Each cell's new normal and foot, and the mean squared distance from that plane."""
    _, coord, colour, count = cells
    new_foot, new_normal = np.empty_like(foot), np.empty_like(normal)
    residual = np.empty(len(foot), np.float32)
    per_height, per_turn, per_tint = height**-2.0, _TURN**-2.0, _TINT**-2.0
    for i in range(len(coord)):
        moments, up = NO_MOMENTS, row(normal, i)
        for slot in range(-1, neighbours.shape[1]):
            j = index(i if slot < 0 else neighbours[i, slot])
            span, tint = offset(foot, i, j), offset(colour, i, j)
            turn = dot(up, up) - dot(up, row(normal, j)) ** 2  # nil before the first fit
            doubt = per_height * dot(span, up) ** 2 + per_turn * turn + per_tint * dot(tint, tint)
            moments = add_moments(moments, span, count[j] / (1 + doubt) ** 2)
        across, centre, residual[i] = plane_of(moments)
        # From the measured place, so that no cell drifts along its surface.
        depth = dot(centre, across) - dot(minus(row(coord, i), row(foot, i)), across)
        new_foot[i, 0], new_foot[i, 1], new_foot[i, 2] = advance(row(coord, i), across, depth)
        new_normal[i, 0], new_normal[i, 1], new_normal[i, 2] = across
    return new_normal, new_foot, residual


@kernel
def _project(points: Floats, plane: Ints, foot: Floats, normal: Floats) -> Floats:
    """Each point's nearest place on its `plane`."""
    moved = np.empty_like(points)
    for i in range(len(points)):
        across = row(normal, plane[i])
        depth = dot(minus(row(foot, plane[i]), row(points, i)), across)
        moved[i, 0], moved[i, 1], moved[i, 2] = advance(row(points, i), across, depth)
    return moved
