"""A scan thinned to nodes and joined to their neighbours: what the method works on."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Bytes, Floats, Ints, kernel
from bound3d_ray.errors import InputError
from bound3d_ray.geometry.grid import sorted_cells
from bound3d_ray.geometry.groups import group_means
from bound3d_ray.geometry.neighbours import nearest_neighbours
from bound3d_ray.geometry.vectors import dot, offset
from bound3d_ray.settings import CloudSettings

_DECIMALS = 4
# All in metres.
_QUANTUM = 10.0**-_DECIMALS
_FARTHEST_POINT = 5000.0
_FARTHEST_NEIGHBOUR = 0.5
_TALLEST_SCAN = 100.0
_SMALLEST_SCAN = 0.2
_COARSEST_STEP = 0.01

CLOSE_NEIGHBOURS = 6  # the nearest few, which touch a node rather than merely surround it


class Graph(NamedTuple):
    origin: Floats  # (3,) float64, in the scan's frame; the other positions are relative to it
    points: Floats  # (N, 3) the input's rows; NaN for those passed over
    node_of_point: Ints  # (N,) -1 for those passed over
    coord: Floats  # (M, 3)
    colour: Floats  # (M, 3) CIELAB / 100; uniform where the scan has no colour
    neighbours: Ints  # (M, K) nearest first
    spacing: Floats  # (M,) the side of the square of surface that a node stands for

    def at_points(self, values: NDArray[Any], missing: float) -> NDArray[Any]:
        """Node values (M,) for each input row, with `missing` for those passed over."""
        return np.append(values, values.dtype.type(missing))[self.node_of_point]


def build_graph(coord: Floats, colour: Bytes | None, settings: CloudSettings) -> Graph:
    origin = _middle(coord)
    points = to_local(coord, origin)
    usable = np.flatnonzero(~np.isnan(points[:, 0]))
    kept: slice | Ints = usable if len(usable) < len(points) else slice(None)
    keys, node = sorted_cells(points[kept], settings.voxel)
    node_of_point = np.full(len(points), -1, np.int32)
    node_of_point[kept] = node
    weight = np.ones(len(node), np.float32)
    centres = group_means(points[kept], weight, node, len(keys))[0]
    if colour is None:
        rgb: Floats = np.full_like(centres, 128)
    else:
        rgb = group_means(colour[kept].astype(np.float32), weight, node, len(keys))[0]
    lab = cv2.cvtColor(rgb[None] / 255, cv2.COLOR_RGB2Lab)[0] / np.float32(100)
    first_radius = 0.8 * settings.voxel * settings.neighbours**0.5
    neighbours = nearest_neighbours(centres, settings.neighbours, first_radius, _FARTHEST_NEIGHBOUR)
    if np.mean(neighbours[:, 3] == np.arange(len(keys))) > 0.5:
        raise InputError(
            f"most points have almost no neighbour within {_FARTHEST_NEIGHBOUR} units: "
            "the scan is not in metres, or too sparse to show surfaces"
        )
    spacing = _spacing(centres, neighbours, settings.voxel / 4)
    return Graph(origin, points, node_of_point, centres, lab, neighbours, spacing)


def to_local(coord: Floats, origin: Floats) -> Floats:
    """Positions (N, 3) as float32 around `origin`; NaN where not finite or kilometres away."""
    local = np.empty((len(coord), 3), np.float32)
    _shift(np.ascontiguousarray(coord), origin, local)
    return local


def camera_offset(position: Floats, origin: Floats) -> Floats:
    """Camera positions from `origin`, rounded as the points are and for the same reason."""
    return (position - origin).round(_DECIMALS)


@kernel
def _shift(coord: Floats, origin: Floats, local: Floats) -> None:
    for i in range(len(coord)):
        near = True
        for axis in range(3):
            value = coord[i, axis] - origin[axis]
            near &= abs(value) < _FARTHEST_POINT
            # Rounding hides the last bits, which differ once a scan is moved to survey coordinates.
            local[i, axis] = np.rint(value / _QUANTUM) * _QUANTUM
        if not near:
            local[i, 0] = local[i, 1] = local[i, 2] = np.nan


def _middle(coord: Floats) -> Floats:
    """The median along each axis, after checking that the numbers can be metres."""
    finite = np.isfinite(coord[:, 0]) & np.isfinite(coord[:, 1]) & np.isfinite(coord[:, 2])
    if not finite.any():
        raise InputError("the scan has no finite point")
    low, middle, high = np.column_stack(
        [
            np.quantile(coord[:, axis][finite], [0.05, 0.5, 0.95], method="lower")
            for axis in range(3)
        ]
    ).astype(np.float64)
    extent = high - low
    if extent[2] > _TALLEST_SCAN or not _SMALLEST_SCAN <= extent.max() <= _FARTHEST_POINT:
        size = " x ".join(f"{length:.4g}" for length in extent)
        raise InputError(f"the scan is not in metres: most of it spans {size} units")
    step = np.spacing(np.abs(middle).max().astype(coord.dtype))
    if step > _COARSEST_STEP:
        raise InputError(
            f"this far from the origin, {coord.dtype} rounds positions to {step:.2g} m; "
            "export the scan with doubles"
        )
    return middle


@kernel
def _spacing(coord: Floats, neighbours: Ints, least: float) -> Floats:
    spacing = np.empty(len(coord), np.float32)
    for i in range(len(coord)):
        count = neighbours.shape[1]
        while count > 1 and neighbours[i, count - 1] == i:
            count -= 1
        reach = offset(coord, i, neighbours[i, count - 1])
        spacing[i] = max(np.sqrt(np.pi * dot(reach, reach) / neighbours.shape[1]), least)
    return spacing
