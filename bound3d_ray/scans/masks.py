"""Which point of a scan each pixel of a frame shows. The frame's own depth settles occlusion."""

from typing import Any

import cv2
import numpy as np
from scipy.spatial import KDTree

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.formats.captures.frames import Frame
from bound3d_ray.formats.captures.images import read_view, undistorted_pixels
from bound3d_ray.scene import Axes

_REACH = 0.1  # metres from a pixel's place to its point, as far as a click may lie by default
_MOST_PIXELS = 400_000  # that are looked up; a scan has no detail that more would show


class PointFinder:
    def __init__(self, coord: Floats, usable: Bools, axes: Axes) -> None:
        """`coord` is in the scan's own units and axes."""
        self._rows, self._axes = np.append(np.flatnonzero(usable), -1).astype(np.int32), axes
        self._tree = KDTree(axes.upright(coord[usable]), balanced_tree=False, compact_nodes=False)

    def points_in(self, frame: Frame) -> Ints:
        """At the size of the colour file: each pixel's row of the scan, or -1."""
        view = read_view(frame._replace(pose=self._axes.upright_pose(frame.pose)))
        height, width = view.colour.shape[:2]
        step = int(np.ceil(np.sqrt(height * width / _MOST_PIXELS)))
        v, u = np.mgrid[:height:step, :width:step] + (step - 1) / 2
        pixels = undistorted_pixels(frame, view, np.column_stack([u.ravel(), v.ravel()]))
        ray, camera = (
            view.colour_camera.lift(pixels[:, 0], pixels[:, 1], np.ones(u.size)),
            view.depth_camera,
        )
        column, row = (
            np.rint(ray[:, :2] * camera[:2] + camera[2:])
            .clip(-1, view.depth.shape[::-1])
            .astype(int)
            .T
        )
        depth = np.pad(view.depth, (0, 1))[row, column] * view.depth_unit  # 0 beyond the image
        seen, found = np.flatnonzero(depth > 0), np.full(u.size, -1, np.int32)
        places = (ray[seen] * depth[seen, None]) @ view.pose[:3, :3].T + view.pose[:3, 3]
        found[seen] = self._rows[self._tree.query(places, distance_upper_bound=_REACH)[1]]
        return found.reshape(u.shape).repeat(step, 0).repeat(step, 1)[:height, :width]


def encode_mask(value: Ints, points: Ints, most: int) -> bytes:
    """A grey PNG of each pixel's `value` plus 1, and 0 where it has none. `most` sets its depth."""
    shifted: Any = np.append(value + 1, 0).astype(np.uint8 if most < 255 else np.uint16)
    return cv2.imencode(".png", shifted[points])[1].tobytes()
