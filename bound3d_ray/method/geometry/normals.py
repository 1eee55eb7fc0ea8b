"""Unoriented normals that stay sharp at creases."""

from typing import Any

import numpy as np

from bound3d_ray.arrays import Floats, Ints, inlined, kernel
from bound3d_ray.method.geometry.vectors import Vector, dot, minus, offset, row
from bound3d_ray.threads import by_rows, in_spans

NEWTON_STEPS = 4
NEGLIGIBLE = 1e-30

Moments = tuple[float, ...]  # weighted sums of 1, x, y, z, xx, xy, xz, yy, yz and zz
NO_MOMENTS: Moments = (0.0,) * 10


def find_normals(coord: Floats, neighbours: Ints) -> tuple[Floats, Floats]:
    """Each point's normal, and the centre of its neighbourhood."""
    rough, centre, residual = fit_planes(coord, neighbours)
    return sharpen_normals(coord, neighbours, rough, centre, residual), centre


@inlined
def least_axis(
    xx: float, xy: float, xz: float, yy: float, yz: float, zz: float
) -> tuple[float, float, float, float]:
    """A covariance's least eigenvector and eigenvalue."""
    # Newton's method climbs from zero to the characteristic polynomial's least root.
    trace = xx + yy + zz
    minors = xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    root = 0.0
    for _ in range(NEWTON_STEPS):
        slope = minors - root * (2 * trace - 3 * root)
        if slope > NEGLIGIBLE:
            root += (determinant - root * (minors - root * (trace - root))) / slope
    xx, yy, zz = xx - root, yy - root, zz - root
    # Every column of the adjugate is parallel to the eigenvector; the largest is the most exact.
    along_x, along_y, along_z = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    if along_x >= along_y and along_x >= along_z:
        x, y, z = along_x, xz * yz - xy * zz, xy * yz - xz * yy
    elif along_y >= along_z:
        x, y, z = xz * yz - xy * zz, along_y, xy * xz - yz * xx
    else:
        x, y, z = xy * yz - xz * yy, xy * xz - yz * xx, along_z
    length = np.sqrt(x * x + y * y + z * z)
    if length < NEGLIGIBLE:  # a lone point or a line
        return 0.0, 0.0, 1.0, 0.0
    return x / length, y / length, z / length, max(root, 0.0)


@inlined
def add_moments(sums: Moments, point: Vector, weight: Any) -> Moments:
    x, y, z = point
    u, v, w = weight * x, weight * y, weight * z
    first = sums[0] + weight, sums[1] + u, sums[2] + v, sums[3] + w
    along_x = sums[4] + u * x, sums[5] + u * y, sums[6] + u * z
    return first + along_x + (sums[7] + v * y, sums[8] + v * z, sums[9] + w * z)


@inlined
def plane_of(sums: Moments) -> tuple[Vector, Vector, float]:
    """The best plane's normal and centre, and the mean squared distance from it."""
    share = 1 / sums[0]
    x, y, z = sums[1] * share, sums[2] * share, sums[3] * share
    u, v, w, residual = least_axis(
        sums[4] * share - x * x,
        sums[5] * share - x * y,
        sums[6] * share - x * z,
        sums[7] * share - y * y,
        sums[8] * share - y * z,
        sums[9] * share - z * z,
    )
    return (u, v, w), (x, y, z), residual


def fit_planes(coord: Floats, neighbours: Ints) -> tuple[Floats, Floats, Floats]:
    """Each neighbourhood's normal, centre and mean squared distance from its plane."""
    planes = np.empty_like(coord), np.empty_like(coord), np.empty(len(coord), np.float32)
    in_spans(_fit_planes, len(coord), coord, neighbours, *planes)
    return planes


@kernel
def _fit_planes(
    coord: Floats,
    neighbours: Ints,
    normal: Floats,
    centre: Floats,
    residual: Floats,
    first: int,
    end: int,
) -> None:
    one = np.float32(1)
    for i in range(first, end):
        moments = add_moments(NO_MOMENTS, (0.0, 0.0, 0.0), one)
        for slot in range(neighbours.shape[1]):
            moments = add_moments(moments, offset(coord, i, neighbours[i, slot]), one)
        (normal[i, 0], normal[i, 1], normal[i, 2]), (x, y, z), residual[i] = plane_of(moments)
        centre[i, 0], centre[i, 1], centre[i, 2] = coord[i, 0] + x, coord[i, 1] + y, coord[i, 2] + z


def sharpen_normals(coord: Floats, neighbours: Ints, *planes: Floats) -> Floats:
    """Gives each point the flattest nearby plane that it lies on, so creases stay one step wide."""
    return by_rows(_sharpened, len(coord), coord, neighbours, *planes)


@kernel
def _sharpened(
    coord: Floats,
    neighbours: Ints,
    normal: Floats,
    centre: Floats,
    residual: Floats,
    first: int,
    end: int,
) -> Floats:
    sharp = np.empty_like(normal[first:end])
    for i in range(first, end):
        best, least = i, np.float32(np.inf)
        for slot in range(-1, neighbours.shape[1]):
            j = i if slot < 0 else neighbours[i, slot]
            height = dot(minus(row(coord, i), row(centre, j)), row(normal, j))
            misfit = residual[j] + height * height
            if misfit < least:
                best, least = j, misfit
        sharp[i - first, 0], sharp[i - first, 1], sharp[i - first, 2] = row(normal, best)
    return sharp
