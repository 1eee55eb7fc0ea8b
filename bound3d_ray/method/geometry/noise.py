"""How far a scan's points stray from its surfaces."""

import numpy as np

from bound3d_ray.arrays import Floats, kernel
from bound3d_ray.method.geometry.grid import Grid, build_grid, cell_key, points_around
from bound3d_ray.method.geometry.normals import NO_MOMENTS, add_moments, plane_of
from bound3d_ray.method.geometry.vectors import dot, minus, row

_PROBES = 400
_RADII = 0.018, 0.027, 0.04, 0.06, 0.09, 0.135, 0.2  # metres
_LEAST_POINTS = 10  # in a ball
_THINNEST_BALL = 4.5  # radius over noise, below which a ball cuts off the noise's tails
_FLAT_SHARE = 0.16  # of the balls: one standard deviation below the median


def measure_noise(points: Floats) -> float:
    """The standard deviation across flat surfaces, in metres; 0 if the points are too far apart.

    Planes are fitted in balls, as a number of nearest neighbours would not span the noise of a
    dense cloud. The smallest ball that does span it is the least misled by shape.
    """
    points = np.ascontiguousarray(points)
    probes = points[:: len(points) // _PROBES + 1].copy()
    count, squares = _fit_balls(points, build_grid(points, _RADII[-1]), probes)
    noise = 0.0
    for size, radius in enumerate(_RADII):
        # Where the points are sparse, a probe takes the next ball that holds enough.
        filled = count[:, size:] >= _LEAST_POINTS
        if not filled.any():
            break
        balls = filled.any(1), size + filled.argmax(1)[filled.any(1)]
        noise = _flat_deviation(squares[balls], count[balls] - 3)
        if _THINNEST_BALL * noise < radius:
            break
    return noise


def _flat_deviation(squares: Floats, freedom: Floats) -> float:
    """From the flattest balls, since the others may hold edges and clutter."""
    # Some are flat by chance: this is the same quantile of chi-squared (Wilson and Hilferty).
    spread = 2 / (9 * freedom)
    by_chance = freedom * (1 - spread - np.sqrt(spread)) ** 3
    return float(np.sqrt(np.sort(squares / by_chance)[int(_FLAT_SHARE * len(squares))]))


@kernel
def _fit_balls(points: Floats, grid: Grid, probes: Floats) -> tuple[Floats, Floats]:
    """Each (probes, radii): the points in a ball, and their summed squares about its plane."""
    count, squares = np.empty((len(probes), len(_RADII))), np.empty((len(probes), len(_RADII)))
    around = np.empty(len(points), np.int32)
    for probe in range(len(probes)):
        x, y, z = centre = row(probes, probe)
        candidates = points_around(grid, cell_key(x, y, z, grid.size), around)
        for size in range(len(_RADII) - 1, -1, -1):
            inside = 0
            for c in range(candidates):
                span, around[inside] = minus(row(points, around[c]), centre), around[c]
                inside += dot(span, span) < _RADII[size] ** 2
            candidates, moments = inside, NO_MOMENTS
            for c in range(inside):
                moments = add_moments(moments, minus(row(points, around[c]), centre), 1.0)
            count[probe, size], squares[probe, size] = inside, inside * plane_of(moments)[2]
    return count, squares
