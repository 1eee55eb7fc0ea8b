"""A frame's images, decoded and freed of lens distortion."""

import struct
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Floats
from bound3d_ray.errors import InputError
from bound3d_ray.formats.captures.frames import Frame, Lens
from bound3d_ray.formats.npy import read_array
from bound3d_ray.formats.parsing import check_pixels, parsing, read_checked
from bound3d_ray.scene import Pinhole, View

AS_COLOUR = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
_PNG, _JPEG = b"\x89PNG\r\n\x1a\n", b"\xff\xd8"
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SENSOR_SIZES = ((640, 480), (1296, 968))
_MISSING_DEPTH = 65535


def read_view(frame: Frame) -> View:
    colour, depth = frame.unpack() if frame.unpack else (_read(frame.colour), _depth(frame.depth))
    if depth.dtype == np.uint16:
        depth[depth == _MISSING_DEPTH] = 0
    with parsing(frame.colour):
        lens = _fitted(frame.lens, colour)
    with parsing(frame.depth):
        depth_lens = _fitted(frame.depth_lens or lens, depth)
    normals = _normals(frame.normals, depth) if frame.normals else None
    colour = _undistorted(colour, lens, cv2.INTER_LINEAR)
    depth = _undistorted(depth, depth_lens, cv2.INTER_NEAREST)
    unit = 1 / frame.depth_scale
    return View(frame.pose, colour, lens.camera, depth, depth_lens.camera, unit, normals)


def undistorted_pixels(frame: Frame, view: View, pixels: Floats) -> Floats:
    """Where pixels (N, 2) of the frame's colour file lie in its view."""
    if not any(frame.lens.distortion) and not frame.lens.is_fisheye:
        return pixels
    model, matrix = cv2.fisheye if frame.lens.is_fisheye else cv2, _matrix(view.colour_camera)
    distortion = np.array(frame.lens.distortion)
    return model.undistortPoints(pixels[None], matrix, distortion, P=matrix).reshape(-1, 2)


def decode(data: bytes, flags: int) -> NDArray[Any]:
    is_known = _check_size(data)
    # JPEG decoders paint a missing end grey instead of failing.
    cut_short = data.startswith(_JPEG) and data.rfind(b"\xff\xd9") < data.rfind(b"\xff\xda")
    image = (
        cv2.imdecode(np.frombuffer(data, np.uint8), flags) if is_known and not cut_short else None
    )
    if image is None:
        raise ValueError("not a readable image in JPEG or PNG; it is damaged or truncated")
    return image


def _read(path: str, flags: int = AS_COLOUR) -> NDArray[Any]:
    data = read_checked(path, _check_size)
    with parsing(path):
        return decode(data, flags)


def _check_size(data: bytes) -> bool:
    """Whether the header was found."""
    if data.startswith(_PNG) and len(data) >= 24:
        check_pixels(*struct.unpack_from(">II", data, 16))
        return True
    at = len(_JPEG)
    while data.startswith(_JPEG) and 0 < (at := data.find(b"\xff", at)) <= len(data) - 9:
        marker, length, height, width = struct.unpack_from(">xBHxHH", data, at)
        if marker in _JPEG_FRAME_MARKERS:
            check_pixels(width, height)
            return True
        at += 1 if marker in (0x00, 0xFF) else 2 + length
    return False


def _depth(path: str) -> NDArray[Any]:
    if path.lower().endswith(".npy"):
        depth = read_array(path, lambda shape: check_pixels(*(*shape, 1, 1)[:2])).squeeze()
        if depth.ndim == 2 and depth.size and depth.dtype.kind in "iuf":
            return np.nan_to_num(np.ascontiguousarray(depth, np.float32), posinf=0, neginf=0)
    elif (depth := _read(path, cv2.IMREAD_UNCHANGED)).dtype == np.uint16 and depth.ndim == 2:
        return depth
    raise InputError(f"{path}: depth must be a 16-bit grey image, or a 2D array in a .npy file")


def _normals(path: str, depth: NDArray[Any]) -> Floats:
    """From a map centred on grey, with z toward the camera."""
    image = cv2.resize(_read(path), depth.shape[::-1], interpolation=cv2.INTER_NEAREST)
    normals = np.asarray(cv2.LUT(image, np.linspace(1, -1, 256, dtype=np.float32)), np.float32)
    normals[cv2.inRange(image, np.full(3, 128), np.full(3, 128)) > 0] = 0
    # Writers disagree on which way x and y point. Depth tells: it falls where they are positive.
    coarse, some = depth[::8, ::8].astype(np.float32), normals[::8, ::8]
    for channel, axis in ((0, 1), (1, 0)):
        if (np.sign(np.gradient(coarse, axis=axis)) * some[..., channel]).sum() > 0:
            normals[..., channel] *= -1
    return normals


def _fitted(lens: Lens, image: NDArray[Any]) -> Lens:
    """The lens for this image, which may have been resized after calibration."""
    camera, (height, width) = lens.camera, image.shape[:2]

    def centred_in(size: tuple[float, float]) -> bool:
        return abs(camera.cx / size[0] - 0.5) < 0.08 and abs(camera.cy / size[1] - 0.5) < 0.08

    sizes = filter(centred_in, ((width, height), *_SENSOR_SIZES))
    original = lens.size or next(sizes, (2 * camera.cx + 1, 2 * camera.cy + 1))
    if min(original) < 1:
        raise ValueError("its intrinsics are for an image without pixels")
    across, down = width / original[0], height / original[1]
    is_cropped = abs(across / down - 1) > 0.05
    if is_cropped and lens.size:
        raise ValueError(
            f"{width} x {height} pixels, but its intrinsics are for {original[0]} x {original[1]}"
        )
    if not is_cropped and original != (width, height):
        cx, cy = (camera.cx + 0.5) * across - 0.5, (camera.cy + 0.5) * down - 0.5
        camera = Pinhole(camera.fx * across, camera.fy * down, cx, cy)
    return lens._replace(camera=camera, size=(width, height))


def _undistorted(image: NDArray[Any], lens: Lens, interpolation: int) -> NDArray[Any]:
    if not any(lens.distortion) and not lens.is_fisheye:
        return image
    across, down = _source_pixels(lens)
    return cv2.remap(image, across, down, interpolation)


@lru_cache(2)
def _source_pixels(lens: Lens) -> Any:
    model, matrix = cv2.fisheye if lens.is_fisheye else cv2, _matrix(lens.camera)
    return model.initUndistortRectifyMap(
        matrix, np.array(lens.distortion), np.eye(3), matrix, lens.size, cv2.CV_32FC1
    )


def _matrix(camera: Pinhole) -> Floats:
    return np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
