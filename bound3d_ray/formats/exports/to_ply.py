"""PLY for CloudCompare, which loads unasked only the fields named `scalar_`, and MeshLab."""

import numpy as np

from bound3d_ray.formats.exports.scene import LabelledScene, Writer
from bound3d_ray.formats.ply import encode_cloud


def writers(scene: LabelledScene) -> list[Writer]:
    scene = scene.rows_alone()
    confidence = scene.labels.confidence.astype(np.float32)
    fields = {
        "scalar_label": scene.labels.label.astype(np.float32),
        "scalar_confidence": confidence,
        "quality": confidence,  # the one scalar that MeshLab shows
    }
    if scene.objects is not None:
        fields["scalar_object"] = scene.objects.astype(np.float32)
    cloud = scene.cloud._replace(colour=scene.colours())
    return [lambda stream: stream.write(encode_cloud(cloud, fields, scene.legend()))]
