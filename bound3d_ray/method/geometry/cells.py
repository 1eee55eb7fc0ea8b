"""The mean position and colour of the points in each cubic cell."""

from typing import NamedTuple

import cv2
import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints
from bound3d_ray.method.geometry.grid import sorted_cells
from bound3d_ray.method.geometry.groups import group_means


class Cells(NamedTuple):
    of_point: Ints  # (N,)
    coord: Floats  # (M, 3)
    colour: Floats  # (M, 3) CIELAB / 100
    points: Floats  # (M,) how many


def average_cells(points: Floats, colour: Bytes | None, size: float) -> Cells:
    keys, cell = sorted_cells(points, size)
    weight = np.ones(len(cell), np.float32)
    centres, count = group_means(points, weight, cell, len(keys))
    if colour is None:
        rgb: Floats = np.full_like(centres, 128)
    else:
        rgb = group_means(colour.astype(np.float32), weight, cell, len(keys))[0]
    lab = cv2.cvtColor(rgb[None] / 255, cv2.COLOR_RGB2Lab)[0] / np.float32(100)
    return Cells(cell, centres, lab, count)
