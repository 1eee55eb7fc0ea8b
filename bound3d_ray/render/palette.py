"""The colours that pictures, the report and the viewer share. All are RGB."""

from collections.abc import Iterable
from functools import cache

import cv2
import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints

GREY = (205, 205, 205)  # no label
UNWANTED = (95, 95, 95)
_TINTS = 24
_FIRST, _FEW, _MANY = (60, 130, 245), 32, 512


def class_colour(index: int) -> tuple[int, int, int]:
    red, green, blue = _distinct_colours(_FEW if index < _FEW else _MANY)[index % _MANY].tolist()
    return red, green, blue


@cache
def _distinct_colours(count: int) -> Bytes:
    """From a blue on, each is the farthest in CIELAB from those before it."""
    rgb = (np.mgrid[:11, :11, :11].reshape(3, -1).T * 23 + 15).astype(np.uint8)
    lab = cv2.cvtColor(rgb[None] / np.float32(255), cv2.COLOR_RGB2Lab)[0]
    chroma = np.linalg.norm(lab[:, 1:], axis=1)
    room = np.where((lab[:, 0] > 28) & (lab[:, 0] < 90) & (chroma > 20), np.inf, -1)
    # The eye sees less difference between vivid colours than CIELAB has.
    lab[:, 1:] *= (np.log1p(chroma / 40) * 55 / chroma.clip(1))[:, None]
    chosen = [int(np.abs(rgb - np.array(_FIRST)).sum(1).argmin())]
    while len(chosen) < count:
        room = np.minimum(room, np.linalg.norm(lab - lab[chosen[-1]], axis=1).round(2))
        chosen.append(int(room.argmax()))
    return rgb[chosen]


def class_palette(indices: Iterable[int]) -> Bytes:
    """It ends with grey, which UNLABELLED indexes."""
    return np.array([*map(class_colour, indices), GREY], np.uint8)


def palette_of(names: Iterable[str], classes: list[str]) -> Bytes:
    """Each name in the colour of its place among the `classes`. NONE may have no place there."""
    colours = (class_colour(classes.index(n)) if n in classes else UNWANTED for n in names)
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
