"""How far a scan's points stray from its surfaces."""

import numpy as np

from bound3d_ray.arrays import Floats, kernel
from bound3d_ray.method.geometry.grid import Grid, build_grid, cell_key, points_around
from bound3d_ray.method.geometry.normals import NO_MOMENTS, add_moments, plane_of
from bound3d_ray.method.geometry.vectors import dot, minus, row

_PROBES = 400
_BALLS = 7  # around each probe
_GROWTH = 1.5  # from one ball's radius to the next
_WIDEST_BALLS = 0.2, 0.45  # metres; the second is for sparse or very noisy scans
_LEAST_POINTS = 10  # in a ball
_THINNEST_BALL = 5.0  # radius over noise, below which a ball cuts off the noise's tails
_FLAT_SHARE = 0.16  # of the balls: one standard deviation below the median


def measure_noise(points: Floats) -> float:
    """The standard deviation across flat surfaces, in metres; 0 where none can be told from shape.

    Planes are fitted in balls, as a number of nearest neighbours would not span the noise of a
    dense cloud. The smallest ball that does span it is the least misled by shape.
    """
    points = np.ascontiguousarray(points)
    probes = points[:: len(points) // _PROBES + 1].copy()
    for widest in _WIDEST_BALLS:
        radii = widest / _GROWTH ** np.arange(_BALLS)[::-1]
        count, squares = _fit_balls(points, build_grid(points, widest), probes, radii)
        usable = np.flatnonzero(count[:, -2] >= _LEAST_POINTS)
        if 2 * len(usable) <= len(probes):
            continue
        smallest = (count[usable] >= _LEAST_POINTS).argmax(1)
        for size, radius in enumerate(radii[:-1]):
            ball = np.maximum(smallest, size)
            near = _flat_variance(squares[usable, ball], count[usable, ball])
            if _THINNEST_BALL**2 * near < radius**2:
                # Noise is the same in the next ball, while shape grows with the radius.
                far = _flat_variance(squares[usable, ball + 1], count[usable, ball + 1])
                return float(np.sqrt(np.clip(near - (far - near) / (_GROWTH**2 - 1), 0, near)))
    return 0.0


def _flat_variance(squares: Floats, count: Floats) -> float:
    """From the flattest balls, since the others may hold edges and clutter."""
    # Some are flat by chance: this is the same quantile of chi-squared (Wilson and Hilferty).
    freedom = count - 3
    spread = 2 / (9 * freedom)
    by_chance = freedom * (1 - spread - np.sqrt(spread)) ** 3
    return float(np.sort(squares / by_chance)[int(_FLAT_SHARE * len(squares))])


@kernel
def _fit_balls(points: Floats, grid: Grid, probes: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Each (probes, radii): the points in a ball, and their summed squares about its plane."""
    count, squares = np.empty((len(probes), len(radii))), np.empty((len(probes), len(radii)))
    around = np.empty(len(points), np.int32)
    for probe in range(len(probes)):
        x, y, z = centre = row(probes, probe)
        candidates = points_around(grid, cell_key(x, y, z, grid.size), around)
        for size in range(len(radii) - 1, -1, -1):
            inside = 0
            for c in range(candidates):
                span, around[inside] = minus(row(points, around[c]), centre), around[c]
                inside += dot(span, span) < radii[size] ** 2
            candidates, moments = inside, NO_MOMENTS
            for c in range(inside):
                moments = add_moments(moments, minus(row(points, around[c]), centre), 1.0)
            count[probe, size], squares[probe, size] = inside, inside * plane_of(moments)[2]
    return count, squares
