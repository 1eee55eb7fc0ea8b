"""The mean position and colour of the points in each cubic cell."""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints
from bound3d_ray.method.geometry.grid import sorted_cells
from bound3d_ray.method.geometry.groups import group_means
from bound3d_ray.threads import by_blocks, together


class Cells(NamedTuple):
    of_point: Ints  # (N,)
    coord: Floats  # (M, 3)
    colour: Floats  # (M, 3) CIELAB / 100
    points: Floats  # (M,) how many


def average_cells(points: Floats, colour: Bytes | None, size: float) -> Cells:
    keys, cell = sorted_cells(points, size)
    weight = np.ones(len(cell), np.float32)
    channels = [points] if colour is None else [points, colour.astype(np.float32)]
    means = (partial(group_means, values, weight, cell, len(keys)) for values in channels)
    (centres, count), *tint = together(*means)
    rgb = tint[0][0] if tint else np.full_like(centres, 128)
    return Cells(cell, centres, by_blocks(lambda rows: _lab(rgb[rows]), rgb), count)


def _lab(rgb: Floats) -> Floats:
    return cv2.cvtColor(rgb[None] / 255, cv2.COLOR_RGB2Lab)[0] / np.float32(100)
