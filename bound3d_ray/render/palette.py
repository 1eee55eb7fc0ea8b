"""The colours that pictures, the report and the viewer share. All are RGB."""

import colorsys
from collections.abc import Iterable

import cv2
import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints

GREY = (205, 205, 205)  # no label
_UNWANTED = (95, 95, 95)
_TINTS = 24


def class_colour(index: int) -> tuple[int, int, int]:
    """Hues step by the golden ratio, and shades alternate, so that neighbours differ."""
    saturation, value = ((0.75, 0.95), (0.9, 0.65), (0.42, 1.0))[index % 3]
    red, green, blue = colorsys.hsv_to_rgb((0.58 + index * 0.618034) % 1, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)


def class_palette(indices: Iterable[int]) -> Bytes:
    """It ends with grey, which UNLABELLED indexes."""
    return np.array([*map(class_colour, indices), GREY], np.uint8)


def palette_of(names: Iterable[str], classes: list[str]) -> Bytes:
    """Each name in the colour of its place among the `classes`. NONE may have no place there."""
    colours = (class_colour(classes.index(n)) if n in classes else _UNWANTED for n in names)
    return np.array([*colours, GREY], np.uint8)


def confidence_palette() -> Bytes:
    ramp = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_VIRIDIS)
    return np.ascontiguousarray(ramp.reshape(-1, 3)[:, ::-1], np.uint8)


def confidence_entries(confidence: Floats) -> Ints:
    """Squared, since what matters lies near 1."""
    return (255 * confidence.clip(0, 1) ** 2).astype(np.int32)


def boundary_palette() -> Bytes:
    """Pale tints for the surfaces, then a dark shade of each for its boundary."""
    tints = class_palette(range(_TINTS))[:-1] // 5
    return np.vstack([200 + tints, 70 + tints])


def boundary_entries(surface: Ints, boundary_distance: Floats) -> Ints:
    return surface % _TINTS + _TINTS * (boundary_distance == 0)


def css(colour: Iterable[int]) -> str:
    return "#" + "".join(f"{int(channel):02x}" for channel in colour)
