"""A scan thinned to one node a cell, in a local frame."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Bools, Bytes, Floats, Ints, kernel, library
from bound3d_ray.errors import InputError
from bound3d_ray.method.geometry.cells import average_cells
from bound3d_ray.method.geometry.denoising import denoise
from bound3d_ray.method.geometry.noise import measure_noise
from bound3d_ray.scene import Cloud, Labels
from bound3d_ray.threads import together

_DECIMALS = 4
# All in metres.
_QUANTUM = 10.0**-_DECIMALS
_OFF_LATTICE = 0.0005  # keeps positions in whole millimetres off the walls of the cells
_FARTHEST_POINT = 5000.0
_TALLEST_SCAN = 100.0
_SMALLEST_SCAN = 0.2
_COARSEST_STEP = 0.01
_BESIDE_ORIGIN = 0.25
_LEAST_NOISE = 0.004  # that is worth removing

_SAMPLE = 4000  # points that tell the extent
_MOST_AT_ORIGIN = 32  # rows; a mesh may repeat a corner


@dataclass(frozen=True)
class Nodes:
    origin: Floats  # (3,) float64, in the scan's frame; the other positions are relative to it
    points: Floats  # (N, 3) the input's rows; NaN for those passed over
    node_of_point: Ints  # (N,) -1 for those passed over
    coord: Floats  # (M, 3)
    colour: Floats  # (M, 3) CIELAB / 100; uniform where the scan has no colour
    noise: float  # of `points`, as a standard deviation; `coord` is denoised where it is high

    def at_points(self, values: NDArray[Any], missing: float) -> NDArray[Any]:
        """Node values (M,) for each input row, with `missing` for those passed over."""
        return at_points(self.node_of_point, values, missing)


def at_points(node_of_point: Ints, values: NDArray[Any], missing: float) -> NDArray[Any]:
    xp = library(values)
    return xp.concatenate([values, xp.full_like(values[:1], missing)]).take(node_of_point)


def voxel_downsample(
    coord: Floats,
    colour: Bytes | None,
    voxel: float,
    before_0_4: bool = False,
    passed_over: Bools | None = None,
) -> Nodes:
    """`before_0_4` gives the nodes that the boundaries of earlier releases belong to."""
    is_filler = _without_return(coord)
    origin = _middle(coord, is_filler)
    if not before_0_4:
        # Points then round as they would in their file, so rounding them there changes nothing.
        origin = origin.round(_DECIMALS) - _OFF_LATTICE
    points = to_local(coord, origin, round_first=not before_0_4)
    points[is_filler if passed_over is None else is_filler | passed_over] = np.nan
    usable = np.flatnonzero(~np.isnan(points[:, 0]))
    if not len(usable):
        raise InputError("all the scan's points are too faint")
    kept: slice | Ints = usable if len(usable) < len(points) else slice(None)
    measured, rgb = (
        points[kept],
        colour[kept] if colour is not None and Cloud(coord, colour).has_colour() else None,
    )
    cells = average_cells(measured, rgb, voxel)
    noise = 0.0 if before_0_4 else measure_noise(measured[:: len(measured) // len(cells.coord)])
    if noise > _LEAST_NOISE:
        cells = average_cells(denoise(measured, rgb, voxel, noise), rgb, voxel)
    node_of_point = np.full(len(points), -1, np.int32)
    node_of_point[kept] = cells.of_point
    return Nodes(origin, points, node_of_point, cells.coord, cells.colour, noise)


def to_local(coord: Floats, origin: Floats, round_first: bool = True) -> Floats:
    """Positions (N, 3) as float32 around `origin`; NaN where not finite or kilometres away."""
    local = np.empty((len(coord), 3), np.float32)
    _shift(np.ascontiguousarray(coord), origin, round_first, local)
    return local


def camera_offset(position: Floats, origin: Floats) -> Floats:
    """Camera positions from `origin`, rounded as the points are and for the same reason."""
    return (position - origin).round(_DECIMALS)


@kernel
def _shift(coord: Floats, origin: Floats, round_first: bool, local: Floats) -> None:
    for i in range(len(coord)):
        near = True
        for axis in range(3):
            value = np.float64(coord[i, axis])
            if round_first:  # a value half way between two steps then goes where `round` sends it
                value = np.rint(value * 10**_DECIMALS) * _QUANTUM
            value -= origin[axis]
            near &= abs(value) < _FARTHEST_POINT
            # Rounding hides the last bits, which differ once a scan is moved to survey coordinates.
            local[i, axis] = np.rint(value / _QUANTUM) * _QUANTUM
        if not near:
            local[i, 0] = local[i, 1] = local[i, 2] = np.nan


def _without_return(coord: Floats) -> Bools:
    """The rows at 0,0,0, which scanners write for a lost beam, unless a surface passes there."""
    at_origin: Bools = coord[:, 0] == 0
    at_origin[at_origin] = ~coord[at_origin].any(1)
    if 0 < (count := np.count_nonzero(at_origin)) <= _MOST_AT_ORIGIN:
        at_origin &= np.count_nonzero((np.abs(coord) < _BESIDE_ORIGIN).all(1)) == count
    return at_origin


def _middle(coord: Floats, is_filler: Bools) -> Floats:
    """The median along each axis, after checking that the numbers can be metres."""
    finite = np.isfinite(coord[:, 0]) & np.isfinite(coord[:, 1]) & np.isfinite(coord[:, 2])
    if not finite.any():
        raise InputError("the scan has no finite point")
    if not (finite := finite & ~is_filler).any():
        raise InputError("all the scan's points lie at 0,0,0")
    axes = coord.T if finite.all() else coord[finite].T
    rank, some = (axes.shape[1] - 1) // 2, np.sort(axes[:, :: axes.shape[1] // _SAMPLE + 1])
    middle = np.array(together(*(partial(_ranked, axis, rank) for axis in axes)), np.float64)
    low, high = some[:, (np.array([0.05, 0.95]) * (some.shape[1] - 1)).astype(int)].astype(float).T
    extent = high - low
    if extent[2] > _TALLEST_SCAN or not _SMALLEST_SCAN <= extent.max() <= _FARTHEST_POINT:
        size = " x ".join(f"{length:.4g}" for length in extent)
        raise InputError(
            f"the scan is not in metres: most of it spans {size} units; scans.units names others"
        )
    step = np.spacing(np.abs(middle).max().astype(coord.dtype))
    if step > _COARSEST_STEP:
        raise InputError(
            f"this far from the origin, {coord.dtype} rounds positions to {step:.2g} m; "
            "export the scan with doubles"
        )
    return middle


def _ranked(values: Floats, rank: int) -> float:
    return np.partition(values, rank)[rank]


def spokesmen(nodes: Nodes, labels: Labels) -> Ints:
    """The point that stands for each node: a click, if it holds one."""
    point = np.empty(len(nodes.coord) + 1, np.int64)  # the last takes the points passed over
    for points in (np.arange(len(labels.label)), labels.clicks()[0]):
        point[nodes.node_of_point[points]] = points
    return point[:-1]
