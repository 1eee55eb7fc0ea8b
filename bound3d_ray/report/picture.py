"""A scene's labels as a PNG: two opposite views with the near walls and the ceiling taken off."""

import colorsys

import cv2
import numpy as np

from bound3d_ray.arrays import Bools, Bytes, Floats, Ints, index, kernel
from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.geometry.graph import Graph
from bound3d_ray.scene import Labels, Origin

_WIDTH, _HEIGHT, _MARGIN = 480, 400, 12
_LEGEND_WIDTH, _LEGEND_ROW = 170, 18
_PITCH, _YAWS = 0.85, (0.6, 0.6 + np.pi)  # radians
_UNLABELLED = (205, 205, 205)
_MOST_MARKED = 500
_LEAST_SHOWN = 0.15
_DEPTH_STEPS = 1e5  # in a metre
_BLANK = (1 << 62) - 1  # white, and behind everything


def class_colour(index: int) -> tuple[int, int, int]:
    """BGR. Hues step by the golden ratio, and shades alternate, so that neighbours differ."""
    saturation, value = ((0.75, 0.95), (0.9, 0.65), (0.42, 1.0))[index % 3]
    red, green, blue = colorsys.hsv_to_rgb((0.58 + index * 0.618034) % 1, saturation, value)
    return round(255 * blue), round(255 * green), round(255 * red)


def draw_labels(
    graph: Graph, boundaries: Boundaries, labels: Labels, classes: list[str], all_classes: list[str]
) -> bytes:
    """`all_classes` fixes the colours, so that they agree between a run's scenes."""
    colours = [class_colour(all_classes.index(name)) for name in classes] + [_UNLABELLED]
    node_label = np.empty(len(graph.coord) + 1, np.int32)  # the last takes the points passed over
    node_label[graph.node_of_point] = labels.label
    clicks = graph.node_of_point[labels.origin == Origin.CLICK]
    image = np.full((_HEIGHT, 2 * _WIDTH + _LEGEND_WIDTH, 3), 255, np.uint8)
    for panel, yaw in enumerate(_YAWS):
        right = np.array([np.cos(yaw), -np.sin(yaw), 0])
        ahead = np.array(
            [np.sin(yaw) * np.cos(_PITCH), np.cos(yaw) * np.cos(_PITCH), -np.sin(_PITCH)]
        )
        placed = np.array([right, np.cross(ahead, right), ahead], np.float32) @ graph.coord.T
        low, high = np.quantile(placed[:2, ::8], [0.0005, 0.9995], axis=1)
        room = np.array([_WIDTH, _HEIGHT])
        scale = float(((room - 2 * _MARGIN) / np.maximum(high - low, 0.1)).min())
        placed[:2] = placed[:2] * scale + (room / 2 - scale * (low + high) / 2)[:, None]
        facing = -(boundaries.normal @ ahead.astype(np.float32))[boundaries.patch_of]
        # Leaving out the surfaces that face away opens the room like a doll's house.
        shown = (facing > 0) | (np.mean(facing > 0) < _LEAST_SHOWN)
        canvas = np.empty((_HEIGHT, _WIDTH, 3), np.uint8)
        palette = np.array(colours, np.uint8)
        _splat(placed, graph.spacing * scale, shown, facing, node_label, palette, canvas)
        for node in clicks[shown[clicks]] if len(clicks) <= _MOST_MARKED else ():
            centre = int(placed[0, node]), int(placed[1, node])
            cv2.circle(canvas, centre, 4, (0, 0, 0), -1, cv2.LINE_AA)
            cv2.circle(canvas, centre, 3, colours[node_label[node]], -1, cv2.LINE_AA)
        image[:, panel * _WIDTH : (panel + 1) * _WIDTH] = canvas
    for row, (name, colour) in enumerate(zip([*classes, "(no label)"], colours, strict=True)):
        x, y = 2 * _WIDTH + 4, _MARGIN + row * min(_LEGEND_ROW, _HEIGHT // (len(colours) + 1))
        cv2.rectangle(image, (x, y), (x + 12, y + 12), colour, -1)
        cv2.putText(
            image, name, (x + 18, y + 11), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA
        )
    return cv2.imencode(".png", image, [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP])[
        1
    ].tobytes()


@kernel
def _splat(
    placed: Floats,
    size: Floats,
    shown: Bools,
    facing: Floats,
    label: Ints,
    colours: Bytes,
    canvas: Bytes,
) -> None:
    height, width = canvas.shape[:2]
    # A pixel holds its nearest node's depth above its colour, so a minimum draws without a branch.
    nearest = np.full((height, width), _BLANK, np.int64)
    closest = placed[2].min()
    for i in np.flatnonzero(shown):
        radius, shade = min(0.8 * size[i], 8) + 0.3, 0.65 + 0.35 * abs(facing[i])
        pixel = int((placed[2, i] - closest) * _DEPTH_STEPS)
        for channel in range(3):
            pixel = pixel << 8 | int(shade * colours[label[i], channel])
        left, right = int(placed[0, i] - radius + 0.5), int(placed[0, i] + radius + 0.5)
        top, bottom = int(placed[1, i] - radius + 0.5), int(placed[1, i] + radius + 0.5)
        for v in range(max(top, 0), min(bottom + 1, height)):
            u = max(left, 0)
            while u <= min(right, width - 1):
                nearest[v, index(u)] = min(nearest[v, index(u)], pixel)
                u += 1
    for v in range(height):
        for u in range(width):
            for channel in range(3):
                canvas[v, u, channel] = nearest[v, u] >> 16 - 8 * channel & 255
