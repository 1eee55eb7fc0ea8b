"""The records that readers, the method and the store share. See docs/inputs.md for the axes."""

import unicodedata
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bound3d_ray.arrays import Bytes, Floats, Ints
from bound3d_ray.errors import InputError

UNLABELLED = -1
NONE = "none"  # the label of a click on an unwanted object, unless a class list names it


class Cloud(NamedTuple):
    coord: Floats  # (N, 3) metres, z up, at the input's precision
    colour: Bytes | None = None  # (N, 3) RGB

    def take(self, rows: slice) -> "Cloud":
        return Cloud(self.coord[rows], None if self.colour is None else self.colour[rows])

    def has_colour(self) -> bool:
        """Exporters fill in one colour for all points where the scanner saw none."""
        return self.colour is not None and bool((self.colour != self.colour[:1]).any())


def checked_cloud(coord: ArrayLike, colour: ArrayLike | None) -> Cloud:
    points, rgb = np.asarray(coord), None if colour is None else np.asarray(colour)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"coord must have the shape (N, 3), not {points.shape}")
    if rgb is not None and rgb.shape != points.shape:
        raise InputError(f"colour must have the shape {points.shape}, not {rgb.shape}")
    precision = np.result_type(points, np.float32)
    return Cloud(points.astype(precision, copy=False), None if rgb is None else as_bytes(rgb))


def as_bytes(colour: NDArray[Any]) -> Bytes:
    """Takes 0 to 255, or floats from 0 to 1 as Open3D has them. A few highlights may pass 1."""
    if colour.dtype == np.uint8:
        return colour
    if colour.dtype.kind not in "iuf" or not ((colour > -0.5) & (colour < 255.5)).all():
        raise InputError("colour must lie between 0 and 1, or between 0 and 255")
    is_fraction = colour.dtype.kind == "f" and colour.max(initial=0) < 2
    return np.rint(colour * (255 if is_fraction else 1)).clip(0, 255).astype(np.uint8)


class Axes(NamedTuple):
    """How a scan's coordinates differ from the method's, which are metres with z up."""

    unit: float = 1.0  # metres
    up: str = "z"

    def rotation(self) -> Floats:
        """(3, 3): quarter turns, which lose no digit and mirror nothing."""
        sign, axis = -1 if self.up.startswith("-") else 1, "xyz".index(self.up[-1])
        return np.roll(np.eye(3), -axis - 1, 0) * [[1], [sign], [sign]]

    def upright(self, coord: Floats) -> Floats:
        return self._mapped(coord, self.rotation() * self.unit)

    def restored(self, coord: Floats) -> Floats:
        return self._mapped(coord, self.rotation().T / self.unit)

    def upright_cloud(self, cloud: Cloud) -> Cloud:
        return cloud._replace(coord=self.upright(cloud.coord))

    def upright_pose(self, pose: Floats) -> Floats:
        turned = pose.copy()
        turned[:3] = self.rotation() @ pose[:3]
        turned[:3, 3] *= self.unit
        return turned

    def _mapped(self, coord: Floats, matrix: Floats) -> Floats:
        if self == Axes():
            return coord
        mapped = coord.take(np.abs(matrix).argmax(1), 1)
        mapped *= matrix.sum(1)
        return mapped


class Truth(NamedTuple):
    segment: Ints  # (N,) indices into the classes, or UNLABELLED
    instance: Ints | None = None  # (N,) object numbers


class Pinhole(NamedTuple):
    """Focal lengths and principal point, in pixels whose centres are whole numbers."""

    fx: float
    fy: float
    cx: float
    cy: float

    def lift(self, u: ArrayLike, v: ArrayLike, depth: ArrayLike) -> Floats:
        """Pixels as points (N, 3) in the camera's frame: x right, y down, z ahead."""
        x, y = (np.asarray(u) - self.cx) / self.fx, (np.asarray(v) - self.cy) / self.fy
        return np.column_stack([x * depth, y * depth, np.asarray(depth)])


class View(NamedTuple):
    """A posed RGB-D frame whose two images share a viewpoint, though not a size."""

    pose: Floats  # (4, 4) camera to world
    colour: Bytes  # (H, W, 3) RGB
    colour_camera: Pinhole
    depth: NDArray[np.uint16] | Floats  # (h, w), 0 where missing
    depth_camera: Pinhole
    depth_unit: float = 0.001  # metres
    normals: Floats | None = None  # (h, w, 3) in the camera's frame, facing away; 0 where missing


class Origin(IntEnum):
    """What gave a point its label."""

    NONE = 0
    CLICK = 1
    RAY = 2
    FILL = 3
    NETWORK = 4
    COLLECTION = 5  # the class model, in a scene without clicks
    UNWANTED = 6  # no label, since it belongs to what was clicked as NONE


class Labels(NamedTuple):
    """One entry for each input point, and the rounds that led there."""

    label: Ints  # indices into the scene's classes, or UNLABELLED
    confidence: Floats  # of the best class, also where it fell short of the threshold
    origin: Ints  # Origin
    round: Ints  # since which the point has had its label; 0 for clicks and unlabelled points
    boundary_distance: Floats  # metres, infinite in the core
    arrival_rates: list[float]

    def take(self, rows: slice) -> "Labels":
        return Labels._make([*(column[rows] for column in self[:-1]), self.arrival_rates])

    def clicks(self) -> tuple[Ints, Ints]:
        """The clicked points that have a label, and those labels."""
        points = np.flatnonzero((self.origin == Origin.CLICK) & (self.label != UNLABELLED))
        return points, self.label[points]


def class_key(name: str) -> str:
    """What two spellings of one class have in common."""
    return " ".join(unicodedata.normalize("NFC", name).lower().split())


def with_none(classes: list[str]) -> list[str]:
    return classes if NONE in map(class_key, classes) else [*classes, NONE]
