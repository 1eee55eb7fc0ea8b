"""Lifts the edges of many views onto a cloud."""

from collections.abc import Iterable

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, kernel
from bound3d_ray.method.boundaries.edges import OUTLINE, SEAM, EdgeView
from bound3d_ray.method.geometry.nodes import camera_offset
from bound3d_ray.method.geometry.vectors import dot, minus, row
from bound3d_ray.scene import Pinhole

_DEPTH_TOLERANCE = 0.04  # metres, plus the share below of the depth
_DEPTH_TOLERANCE_SHARE = 0.015
_EDGE_RADIUS = 0.04  # metres from a node to an edge that votes for it
_WIDEST_SEARCH = 12  # pixels


def vote(coord: Floats, origin: Floats, views: Iterable[EdgeView]) -> Floats:
    """(M, 3): how many views see each node, see an outline on it, and see a seam on it."""
    votes = np.zeros((len(coord), 3), np.float32)
    for view in views:
        position = camera_offset(view.pose[:3, 3], origin)
        frame = np.array([*view.pose[:3, :3].T, position], np.float32)
        _count(coord, frame, view.camera, view.depth, view.edges, votes)
    return votes


@kernel
def _count(
    coord: Floats, frame: Floats, camera: Pinhole, depth: Floats, edges: Bytes, votes: Floats
) -> None:
    """`frame` holds the camera's three axes and its position."""
    height, width = depth.shape
    for i in range(len(coord)):
        sight = minus(row(coord, i), row(frame, 3))
        z = dot(sight, row(frame, 2))
        if z < 0.1:
            continue
        across = camera.fx * dot(sight, row(frame, 0)) / z + camera.cx + 0.5
        down = camera.fy * dot(sight, row(frame, 1)) / z + camera.cy + 0.5
        if not (0 <= across < width and 0 <= down < height):
            continue
        u, v, tolerance = int(across), int(down), _DEPTH_TOLERANCE + _DEPTH_TOLERANCE_SHARE * z
        here = depth[v, u]
        if abs(here - z) > tolerance:
            continue
        reach, found = min(int(_EDGE_RADIUS * camera.fx / z + 0.5), _WIDEST_SEARCH), 0
        for line in range(max(v - reach, 0), min(v + reach + 1, height)):
            for column in range(max(u - reach, 0), min(u + reach + 1, width)):
                # An edge on a nearer surface says nothing about the one behind it.
                found |= edges[line, column] * (abs(depth[line, column] - here) < tolerance)
        votes[i, 0] += 1
        votes[i, 1] += found & OUTLINE > 0
        votes[i, 2] += found & SEAM > 0
