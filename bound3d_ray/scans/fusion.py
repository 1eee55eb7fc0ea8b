"""Fuses posed frames into a cloud, for scenes that have none."""

from collections.abc import Sequence

import numpy as np

from bound3d_ray.errors import InputError
from bound3d_ray.method.boundaries.edges import EdgeView
from bound3d_ray.method.geometry.nodes import camera_offset
from bound3d_ray.scene import Cloud

_TRUNCATION_VOXELS = 3.0
_BLOCK_VOXELS = 8
_FIRST_BLOCKS = 2000
_BLOCK_STRIDE = 4  # Open3D finds a frame's blocks from every fourth pixel, and fails on none


def fuse(views: Sequence[EdgeView], voxel: float) -> Cloud:
    import open3d as o3d

    o3d.utility.set_max_threads(1)
    tensor, image = o3d.core.Tensor, o3d.t.geometry.Image
    volume = o3d.t.geometry.VoxelBlockGrid(
        ("tsdf", "weight", "color"),
        (o3d.core.float32,) * 3,
        (1, 1, 3),
        voxel,
        _BLOCK_VOXELS,
        _FIRST_BLOCKS,
    )
    origin = views[0].pose[:3, 3]  # Open3D works in float32, which survey coordinates overflow
    sampled = slice(0, 1 - _BLOCK_STRIDE, _BLOCK_STRIDE)
    measured = [view for view in views if view.depth[sampled, sampled].any()]
    for view in measured:
        pose = view.pose.copy()
        pose[:3, 3] = camera_offset(pose[:3, 3], origin)
        fx, fy, cx, cy = view.camera
        camera = tensor(np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]))
        depth, colour = (
            image(tensor(view.depth.copy())),
            image(tensor(view.colour / np.float32(255))),
        )
        projection = camera, tensor(np.linalg.inv(pose)), 1.0, np.inf, _TRUNCATION_VOXELS
        volume.integrate(
            volume.compute_unique_block_coordinates(depth, *projection), depth, colour, *projection
        )
    surface = volume.extract_point_cloud(weight_threshold=0.5) if measured else None
    if surface is None or surface.is_empty():
        raise InputError("the frames show no surface within views.max_depth; is depth in mm?")
    rows = np.hstack([surface.point.positions.numpy(), surface.point.colors.numpy()])
    rows = rows[np.lexsort(rows.T[::-1])]  # Open3D's own order is that of a hash table
    return Cloud(rows[:, :3] + origin, np.rint(255 * rows[:, 3:]).clip(0, 255).astype(np.uint8))
