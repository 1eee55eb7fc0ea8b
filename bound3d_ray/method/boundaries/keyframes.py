"""Chooses the frames worth reading, from their poses alone."""

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.method.geometry.nodes import camera_offset

_LOOK_AHEAD = 2.0  # metres: turning counts by how far it moves what the camera looks at


def choose_keyframes(poses: Floats, most: int, least_distance: float) -> Ints:
    """Indices into `poses` (F, 4, 4), each the viewpoint farthest from those chosen before it."""
    position = camera_offset(poses[:, :3, 3], poses[0, :3, 3])
    viewpoint = np.hstack([position, position + _LOOK_AHEAD * poses[:, :3, 2]])
    distance, chosen = np.full(len(poses), np.inf), list[int]()
    while len(chosen) < most and distance.max() > least_distance:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, np.linalg.norm(viewpoint - viewpoint[chosen[-1]], axis=1))
    return np.sort(chosen)
