"""Fuses posed frames into a cloud, for scenes that have none."""

from collections.abc import Sequence

import numpy as np

from bound3d_ray.boundaries.edges import EdgeView
from bound3d_ray.errors import InputError
from bound3d_ray.scene import Cloud

_TRUNCATION_VOXELS = 3


def fuse(views: Sequence[EdgeView], voxel: float) -> Cloud:
    import open3d as o3d

    integration = o3d.pipelines.integration
    volume = integration.ScalableTSDFVolume(
        voxel, _TRUNCATION_VOXELS * voxel, integration.TSDFVolumeColorType.RGB8
    )
    origin = views[0].pose[:3, 3]  # Open3D works in float32, which survey coordinates overflow
    for view in views:
        pose = view.pose.copy()
        pose[:3, 3] = (pose[:3, 3] - origin).round(4)
        images = o3d.geometry.Image(view.colour.copy()), o3d.geometry.Image(view.depth.copy())
        frame = o3d.geometry.RGBDImage.create_from_color_and_depth(
            *images, depth_scale=1, depth_trunc=np.inf, convert_rgb_to_intensity=False
        )
        camera = o3d.camera.PinholeCameraIntrinsic(*view.depth.shape[::-1], *view.camera)
        volume.integrate(frame, camera, np.linalg.inv(pose))
    surface = volume.extract_point_cloud()
    coord, colour = np.asarray(surface.points), np.asarray(surface.colors)
    if not len(coord):
        raise InputError(
            "the frames show no surface within views.max_depth; is depth in millimetres?"
        )
    order = np.lexsort(coord.T)  # Open3D's own order is that of a hash table
    return Cloud(coord[order] + origin, np.rint(255 * colour[order]).clip(0, 255).astype(np.uint8))
