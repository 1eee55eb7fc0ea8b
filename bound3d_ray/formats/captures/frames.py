"""What each layout's reader gives: frames with poses and lenses, whose images are not yet read."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bound3d_ray.arrays import Bytes, Floats, Ints
from bound3d_ray.errors import InputError
from bound3d_ray.formats.parsing import parsing, to_numbers
from bound3d_ray.formats.scan_record import FrameFiles, Scan
from bound3d_ray.scene import Pinhole
from bound3d_ray.store.files import read_text

IMAGE = r"\.(?:jpe?g|png)"
# A pose times this has its camera's y and z reversed: from OpenGL's axes to ours, or back.
FLIP = np.diag([1.0, -1, -1, 1])


class Lens(NamedTuple):
    camera: Pinhole
    size: tuple[int, int] | None = None  # the width and height that `camera` is for, if known
    distortion: tuple[float, ...] = ()  # OpenCV's k1 k2 p1 p2 k3, or a fisheye's k1 to k4
    is_fisheye: bool = False


class Frame(NamedTuple):
    name: str
    colour: str  # paths
    depth: str
    pose: Floats  # camera to world, in the scan's own units and axes
    lens: Lens
    depth_lens: Lens | None = None  # None where depth covers the colour image, at any size
    depth_scale: float = 1000  # values to a metre
    normals: str | None = None  # path
    unpack: Callable[[], tuple[Bytes, NDArray[Any]]] | None = None  # for images inside one file


class Recording(NamedTuple):
    """A pose may cost a request, so each frame is made when it is asked for."""

    names: list[str]  # in the order they were taken
    frame: Callable[[int], Frame | None]  # None where tracking was lost
    lost: Sequence[str] = ()  # further frames, known to have no pose
    imageless: int = 0  # poses for which no image was exported
    unit: float = 1.0  # of the poses, in metres
    up: str | None = "z"  # None where only the cameras can tell


class Layout(NamedTuple):
    name: str
    looks_for: str
    read: Callable[[Scan, "Folder"], Recording]
    is_upright: bool = True  # whether it is always in metres with z up


class Folder:
    """A capture's listed files. No other path is opened, whatever a file may name."""

    def __init__(self, files: FrameFiles) -> None:
        self.path, self.shared, self._names = files.folder, files.shared, files.names()
        self._spelling = {name.lower(): name for name in self._names}
        self._spelling |= {name: name for name in self._names}

    def matching(self, pattern: str) -> dict[str, str]:
        """Paths by the pattern's first group, sorted with numbers as numbers."""
        matches = filter(None, map(re.compile(pattern, re.IGNORECASE).fullmatch, self._names))
        found = {match[1]: f"{self.path}/{match[0]}" for match in matches}
        return {name: found[name] for name in in_order(found)}

    def find(self, name: str) -> str | None:
        name = posixpath.normpath(name.replace("\\", "/"))
        spelt = self._spelling.get(name) or self._spelling.get(name.lower())
        return spelt and f"{self.path}/{spelt}"

    def file(self, *names: str) -> str:
        """The path of the first of them that is there."""
        if path := next(filter(None, map(self.find, names)), None):
            return path
        raise InputError(f"{self.path}/{names[0]}: no such file; it is missing from the capture")


def number_in(name: str) -> int | None:
    digits = re.search(r"(\d+)\D*$", name)
    return int(digits[1]) if digits else None


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (posixpath.dirname(name), number_in(name) or 0, name))


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def frame_names(images: list[str]) -> list[str]:
    """Their stems, or where those repeat, their paths."""
    paths = [posixpath.normpath(image.replace("\\", "/")) for image in images]
    stems = [
        stem_of(path) if re.search(f"(?i){IMAGE}$", path) else path.split("/")[-1] for path in paths
    ]
    if len(set(paths)) < len(paths):
        raise ValueError("an image is listed twice")
    return stems if len(set(stems)) == len(stems) else [posixpath.splitext(p)[0] for p in paths]


def read_matrix(path: str, *shapes: tuple[int, int]) -> Floats:
    with parsing(path):
        return as_matrix(to_numbers(read_text(path).replace(",", " ").split()), *shapes)


def as_matrix(values: ArrayLike, *shapes: tuple[int, int]) -> Floats:
    numbers = np.array(values, float)
    for rows, columns in shapes:
        if numbers.size == rows * columns:
            return numbers.reshape(rows, columns)
    raise ValueError(f"{numbers.size} numbers where a {rows} x {columns} matrix should be")


def rigid(values: ArrayLike) -> Floats | None:
    """The 4 x 4 pose, or None for the values that trackers write when they are lost."""
    pose = as_matrix(values, (3, 4), (4, 4))
    pose = np.vstack([pose, [0, 0, 0, 1]])[:4]
    rotation = pose[:3, :3].clip(-2, 2)
    if not np.isfinite(pose).all() or not rotation.any():
        return None
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.02 or pose[3, :3].any():
        raise ValueError("not a rigid pose matrix, written row by row")
    return pose


def read_pose(path: str) -> Floats | None:
    with parsing(path):
        return rigid(read_matrix(path, (4, 4)))


def inverse(pose: Floats) -> Floats:
    inverted = np.eye(4)
    inverted[:3, :3], inverted[:3, 3] = pose[:3, :3].T, -pose[:3, :3].T @ pose[:3, 3]
    return inverted


def pinhole(*values: float) -> Pinhole:
    camera = Pinhole(*map(float, values))
    if not all(1 < value < 1e6 for value in camera):
        raise ValueError("not a camera's focal lengths and principal point in pixels")
    return camera


def pinhole_of(matrix: ArrayLike) -> Pinhole:
    return pinhole(*as_matrix(matrix, (4, 4), (3, 3))[[0, 1, 0, 1], [0, 1, 2, 2]])


def read_lens(path: str) -> Lens:
    with parsing(path):
        return Lens(pinhole_of(read_matrix(path, (3, 3), (4, 4))))


def nearest_times(wanted: ArrayLike, times: ArrayLike, tolerance: float) -> Ints:
    """For each wanted time, the index of the nearest of `times`, or -1 if it is too far."""
    order = np.argsort(times, kind="stable")
    wanted, known = np.asarray(wanted), np.asarray(times)[order]
    if not len(known):
        return np.full(len(wanted), -1)
    nearest = np.searchsorted(known[1:] / 2 + known[:-1] / 2, wanted)
    return np.where(np.abs(known[nearest] - wanted) <= tolerance, order[nearest], -1)
