"""Edges in one RGB-D view, found in a way that survives sensor noise."""

from typing import NamedTuple

import cv2
import numpy as np

from bound3d_ray.arrays import Bools, Bytes, Floats, kernel
from bound3d_ray.method.geometry.vectors import dot, offset, row, unit
from bound3d_ray.scene import Pinhole, View
from bound3d_ray.settings import ViewSettings

# An edge pixel's flags.
OUTLINE = 1  # a colour edge at a depth jump, or any crease: where the surface ends or turns
SEAM = 2  # a concave crease: where two objects may touch

_WORKING_WIDTH = 320  # a pixel is then about a centimetre at three metres
_SHADOW_WIDTH = 4  # pixels without depth that an occlusion may span
_SMALLEST_WINDOW, _LARGEST_WINDOW = 3, 12  # pixels
_NOISE_WINDOW = 2.6  # pixels for each metre of depth, since sensors grow noisier with range


class EdgeView(NamedTuple):
    """A view at working size, with its colour laid over its depth."""

    pose: Floats
    camera: Pinhole
    depth: Floats  # (H, W) metres, 0 where missing
    colour: Bytes  # (H, W, 3)
    edges: Bytes  # (H, W) flags


def find_edges(view: View, settings: ViewSettings) -> EdgeView:
    camera, depth, colour = _working_size(view, settings.max_depth)
    grey = cv2.blur(cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY), (3, 3))
    canny = cv2.Canny(grey, settings.canny_low, settings.canny_high)
    # Colour and depth edges lie pixels apart. Keeping the depth's side of each match, not the
    # colour's, is what lifts an occlusion onto the near surface.
    near_colour_edge = cv2.dilate(canny, np.ones((2 * settings.edge_tolerance + 1,) * 2, np.uint8))
    near_side, far_side = depth_jumps(depth, settings.depth_jump)
    smooth = (depth > 0) & ~near_side & ~far_side
    stride = _stride(view)
    given = None if view.normals is None else view.normals[::stride, ::stride]
    edges = find_creases(depth, smooth, camera, settings, given)
    edges |= (near_side & (near_colour_edge > 0)) * np.uint8(OUTLINE)
    return EdgeView(view.pose, camera, depth, colour, edges)


def _stride(view: View) -> int:
    return max(round(view.depth.shape[1] / _WORKING_WIDTH), 1)


def _working_size(view: View, max_depth: float) -> tuple[Pinhole, Floats, Bytes]:
    stride = _stride(view)
    camera = Pinhole(*(value / stride for value in view.depth_camera))
    depth = view.depth[::stride, ::stride].astype(np.float32) * np.float32(view.depth_unit)
    depth[~((depth > 0) & (depth <= max_depth))] = 0
    source = view.colour_camera
    zoom_x, zoom_y = source.fx / camera.fx, source.fy / camera.fy
    to_colour = np.array(
        [[zoom_x, 0, source.cx - zoom_x * camera.cx], [0, zoom_y, source.cy - zoom_y * camera.cy]]
    )
    colour = cv2.warpAffine(
        view.colour,
        to_colour,
        depth.shape[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return camera, depth, np.asarray(colour, np.uint8)


@kernel
def depth_jumps(depth: Floats, least: float) -> tuple[Bools, Bools]:
    """The pixels on the near and on the far side of each occlusion."""
    height, width = depth.shape
    near_side, far_side = np.zeros(depth.shape, np.bool_), np.zeros(depth.shape, np.bool_)
    ratio = np.float32(np.exp(least))
    for v in range(height):
        for u in range(width):
            here = depth[v, u]
            if here == 0:
                continue
            for dv, du in ((0, 1), (1, 0)):
                for steps in range(1, _SHADOW_WIDTH + 2):
                    row_, column = v + steps * dv, u + steps * du
                    if row_ >= height or column >= width:
                        break
                    there = depth[row_, column]
                    if there == 0:
                        continue
                    if max(here, there) > ratio * min(here, there):
                        # A grazing floor is steep too, but equally so one step back.
                        before = depth[max(v - dv, 0), max(u - du, 0)]
                        if before == 0 or abs(there - here) > 2 * steps * abs(here - before):
                            near_side[v, u] |= here < there
                            far_side[v, u] |= here > there
                            near_side[row_, column] |= there < here
                            far_side[row_, column] |= there > here
                    break
    return near_side, far_side


def find_creases(
    depth: Floats,
    smooth: Bools,
    camera: Pinhole,
    settings: ViewSettings,
    normal_map: Floats | None = None,
) -> Bytes:
    """Flags where the surface bends most, judged at a fixed size in metres, not in pixels."""
    inverse = np.divide(1, depth, out=np.zeros_like(depth), where=smooth)
    counts = np.asarray(cv2.integral(smooth.view(np.uint8), sdepth=cv2.CV_32F), np.float32)
    window = np.maximum(inverse * (settings.normal_radius * camera.fx), _NOISE_WINDOW * depth)
    window = np.rint(window).clip(_SMALLEST_WINDOW, _LARGEST_WINDOW)
    sums = np.asarray(cv2.integral(inverse, sdepth=cv2.CV_64F), np.float64)
    normal = _plane_normals(sums, counts, window, camera)
    if normal_map is not None:  # used where a fitted normal would be, so not across occlusions
        given = normal_map.reshape(-1, 3).astype(np.float32, copy=False)
        normal = np.where(normal.any(1, keepdims=True) & given.any(1, keepdims=True), given, normal)
    least_chord = 2 * np.sin(np.radians(settings.crease_angle) / 2)
    return _ridges(normal, window, smooth, least_chord**2)


@kernel
def _box_sum(table: Floats, top: int, left: int, bottom: int, right: int) -> float:
    return table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]


@kernel
def _plane_normals(sums: Floats, counts: Floats, window: Floats, camera: Pinhole) -> Floats:
    """Normals (H x W, 3), nil where the window is not whole. Inverse depth is linear on a plane."""
    height, width = window.shape
    normal = np.zeros((height * width, 3), np.float32)
    for v in range(height):
        for u in range(width):
            r = int(window[v, u])
            top, left, bottom, right = v - r, u - r, v + r + 1, u + r + 1
            if top < 0 or left < 0 or bottom > height or right > width:
                continue
            side = 2 * r + 1
            if _box_sum(counts, top, left, bottom, right) < side * side:
                continue
            per_pixel = 1 / (side * r * (r + 1))
            slope_u = _box_sum(sums, top, u + 1, bottom, right) - _box_sum(
                sums, top, left, bottom, u
            )
            slope_v = _box_sum(sums, v + 1, left, bottom, right) - _box_sum(
                sums, top, left, v, right
            )
            slope_u, slope_v = slope_u * per_pixel, slope_v * per_pixel
            mean = _box_sum(sums, top, left, bottom, right) / (side * side)
            z = mean - slope_u * (u - camera.cx) - slope_v * (v - camera.cy)
            i = v * width + u
            normal[i, 0], normal[i, 1], normal[i, 2] = unit(
                (slope_u * camera.fx, slope_v * camera.fy, z)
            )
    return normal


@kernel
def _ridges(normal: Floats, window: Floats, smooth: Bools, least: float) -> Bytes:
    """Where the squared chord between the normals on either side peaks above `least`."""
    height, width = window.shape
    flags = np.zeros(window.shape, np.uint8)
    for dv, du in ((0, 1), (1, 0)):
        bend, concave = np.zeros(window.shape, np.float32), np.zeros(window.shape, np.bool_)
        for v in range(height):
            for u in range(width):
                r = int(window[v, u]) + 1
                if smooth[v, u] and r <= u < width - r and r <= v < height - r:
                    i, step = v * width + u, r * (dv * width + du)
                    before, after = row(normal, i - step), row(normal, i + step)
                    chord = offset(normal, i - step, i + step)
                    bend[v, u] = dot(chord, chord) * dot(before, before) * dot(after, after)
                    concave[v, u] = chord[dv] > 0
        for v in range(2, height - 2):
            for u in range(2, width - 2):
                rival = max(bend[v - 2 * dv, u - 2 * du], bend[v + 2 * dv, u + 2 * du])
                if bend[v, u] > max(least, rival):
                    flags[v, u] |= OUTLINE | SEAM * concave[v, u]
    return flags
