"""Posed RGB-D frames in ScanNet's export layout: color/, depth/, pose/ and intrinsic/."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Floats
from bound3d_ray.errors import InputError
from bound3d_ray.scene import Pinhole, View
from bound3d_ray.store.files import concurrently, read_bytes, read_text

SUFFIXES = {"color": (".jpg", ".jpeg", ".png"), "depth": (".png",), "pose": (".txt",)}
INTRINSICS = ("intrinsic/intrinsic_color.txt", "intrinsic/intrinsic_depth.txt")
_SENSOR_SIZES = ((640, 480), (1296, 968))
_MISSING_DEPTH = 65535


class Frame(NamedTuple):
    name: str
    colour: str  # paths
    depth: str
    pose: Floats


@dataclass(frozen=True)
class Capture:
    """A sequence's usable frames, in the order they were taken. No image has been read."""

    frames: list[Frame]
    lost: list[str]  # frames without a valid pose
    imageless: list[str]  # poses for which neither image was exported
    colour_camera: Pinhole
    depth_camera: Pinhole


def read_capture(folder: str, files: list[str]) -> Capture:
    """`files` are the paths below `folder`, from its listing."""
    found: dict[str, dict[str, str]] = {kind: {} for kind in SUFFIXES}
    for file in map(PurePosixPath, files):
        kind = str(file.parent).lower()
        if file.suffix.lower() in SUFFIXES.get(kind, ()):
            found[kind][file.stem] = f"{folder}/{file}"
    names = sorted(set().union(*found.values()), key=lambda name: (_number(name) or 0, name))
    imageless = [
        name for name in names if name not in found["color"] and name not in found["depth"]
    ]
    names = [name for name in names if name in found["color"] or name in found["depth"]]

    def path(kind: str, name: str) -> str:
        if name not in found[kind]:
            raise InputError(f"{folder}/{kind}/{name}{SUFFIXES[kind][0]}: missing for frame {name}")
        return found[kind][name]

    frames, lost = [], []
    pose_files = [path("pose", name) for name in names]
    for name, pose in zip(names, concurrently(_read_pose, pose_files, folder), strict=True):
        if pose is None:
            lost.append(name)
        else:
            frames.append(Frame(name, path("color", name), path("depth", name), pose))
    spelling = {file.lower(): file for file in files}
    cameras = [_read_camera(f"{folder}/{spelling.get(name, name)}") for name in INTRINSICS]
    return Capture(frames, lost, imageless, *cameras)


def find_frame(names: list[str], view: str) -> str | None:
    """The frame that a click's `view` means: by its stem or file name, or else the number in it."""
    wanted = {view.casefold(), re.sub(r"\.(jpe?g|png|0+)$", "", view.casefold())}
    matches = [name for name in names if name.casefold() in wanted]
    numbers = {int(text) for text in wanted if text.isdecimal()}
    matches = matches or [name for name in names if _number(name) in numbers]
    return matches[0] if len(matches) == 1 else None


def read_view(capture: Capture, frame: Frame) -> View:
    colour = _decode(frame.colour, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    depth = _decode(frame.depth, cv2.IMREAD_UNCHANGED)
    if depth.dtype != np.uint16 or depth.ndim != 2:
        raise InputError(f"{frame.depth}: depth must be a 16-bit grey image, in millimetres")
    depth[depth == _MISSING_DEPTH] = 0
    cameras = _fitted(capture.colour_camera, colour), _fitted(capture.depth_camera, depth)
    return View(frame.pose, colour, cameras[0], depth, cameras[1])


def _number(name: str) -> int | None:
    digits = re.findall(r"\d+", name)
    return int(digits[-1]) if digits else None


def _decode(path: str, flags: int) -> NDArray[Any]:
    data = read_bytes(path)
    # JPEG decoders paint a missing end grey instead of failing.
    cut_short = data.startswith(b"\xff\xd8") and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda")
    image = cv2.imdecode(np.frombuffer(data, np.uint8), flags) if data and not cut_short else None
    if image is None:
        raise InputError(f"{path}: not a readable image; it is damaged or truncated")
    return image


def _fitted(camera: Pinhole, image: NDArray[Any]) -> Pinhole:
    """Rescales intrinsics that an exporter left at the size from before it resized the image."""

    def centred_in(size: tuple[float, float]) -> bool:
        return abs(camera.cx / size[0] - 0.5) < 0.08 and abs(camera.cy / size[1] - 0.5) < 0.08

    height, width = image.shape[:2]
    if centred_in((width, height)):
        return camera
    original = next(filter(centred_in, _SENSOR_SIZES), (2 * camera.cx + 1, 2 * camera.cy + 1))
    across, down = width / original[0], height / original[1]
    if abs(across / down - 1) > 0.05:  # cropped rather than resized
        return camera
    cx, cy = (camera.cx + 0.5) * across - 0.5, (camera.cy + 0.5) * down - 0.5
    return Pinhole(camera.fx * across, camera.fy * down, cx, cy)


def _read_matrix(path: str, sizes: tuple[int, ...]) -> Floats:
    words = read_text(path).split()
    try:
        # Windows prints infinity and NaN with a `#`, as in -1.#INF.
        numbers = np.array([np.nan if "#" in word else float(word) for word in words])
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    for size in sizes:
        if len(numbers) == size * size:
            return numbers.reshape(size, size)
    raise InputError(f"{path}: {len(numbers)} numbers where a 4 x 4 matrix should be")


def _read_pose(path: str) -> Floats | None:
    pose = _read_matrix(path, (4,))
    rotation = pose[:3, :3]
    if not np.isfinite(pose).all() or not rotation.any():
        return None
    if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.02 or pose[3, :3].any():
        raise InputError(f"{path}: not a rigid camera-to-world matrix, written row by row")
    return pose


def _read_camera(path: str) -> Pinhole:
    matrix = _read_matrix(path, (3, 4))
    camera = Pinhole(*matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist())
    if not all(1 < value < 1e6 for value in camera):
        raise InputError(f"{path}: not a camera matrix in pixels")
    return camera
