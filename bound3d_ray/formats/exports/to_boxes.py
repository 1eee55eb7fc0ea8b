"""One table for a collection: each object with the smallest upright box around its points."""

from collections.abc import Iterator

import cv2
import numpy as np

from bound3d_ray.errors import InputError
from bound3d_ray.formats.exports.scene import LabelledScene
from bound3d_ray.method.geometry.groups import group_members

FILE = "boxes.csv"
HEADER = "scene object class confidence points area x y z length width height yaw up".split()


def rows(scene: LabelledScene) -> Iterator[list[object]]:
    if (objects := scene.objects) is None:
        raise InputError(
            f"{scene.record.scene}: labelled before 0.5, without objects; label it again"
        )
    (graph, boundaries), axes = scene.prepare(), scene.record.axes()
    patch = graph.at_points(boundaries.patch_of, 0)
    share = boundaries.area / np.bincount(patch, minlength=len(boundaries.area)).clip(1)
    start, order = group_members(objects + 1, objects.max() + 2)
    for number in np.flatnonzero(np.diff(start)[1:]).tolist():
        own = order[start[number + 1] : start[number + 2]]
        first = (coord := axes.upright(scene.cloud.coord[own].astype(np.float64)))[0].copy()
        coord -= first  # OpenCV works in float32
        middle, (length, width), degrees = cv2.minAreaRect(coord[:, :2].astype(np.float32))
        if length < width:
            length, width, degrees = width, length, degrees + 90
        low, high = coord[:, 2].min(), coord[:, 2].max()
        centre = axes.restored(first[None] + [*middle, (low + high) / 2])[0]
        sizes = np.array([length, width, high - low]) / axes.unit
        yield [
            scene.record.scene,
            number,
            scene.classes[scene.labels.label[own[0]]],
            round(float(scene.labels.confidence[own].mean()), 3),
            int(np.count_nonzero(own < scene.record.points)),
            round(float(share[patch[own]].sum()), 4),
            *np.r_[centre, sizes].round(4).tolist(),
            round(float(np.radians((degrees + 90) % 180 - 90)), 5),
            axes.up,
        ]
