"""Pointcept's folders, in the metres with z up and the float32 that its networks expect."""

from functools import partial
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.formats.datasets import scannet
from bound3d_ray.formats.exports.scene import LabelledScene, Writer
from bound3d_ray.formats.truth import spelling
from bound3d_ray.method.geometry.normals import find_normals
from bound3d_ray.scene import UNLABELLED

_FARTHEST = 1000  # metres from the origin, within which float32 keeps a tenth of a millimetre


def files(classes: list[str]) -> list[str]:
    """Pointcept's ScanNet loader looks for its labels under another name."""
    is_scannet = [*map(spelling, classes)] == [*map(spelling, scannet.CLASSES)]
    names = "coord color normal instance confidence origin segment" + " segment20" * is_scannet
    return [f"/{name}.npy" for name in names.split()]


def writers(scene: LabelledScene) -> list[Writer]:
    scene = scene.rows_alone()
    coord, colour = scene.record.axes().upright_cloud(scene.cloud)
    graph, boundaries = scene.prepare()
    normal = find_normals(graph.coord, graph.neighbours)[0]
    facing = (normal * boundaries.normal[boundaries.patch_of]).sum(1, keepdims=True)
    node = graph.node_of_point[: len(coord)]
    normal, usable = np.where(facing < 0, -normal, normal), node[:, None] >= 0
    origin = graph.origin.round() * (np.abs(graph.origin).max() > _FARTHEST)
    segment = scene.labels.label.astype(np.int16)
    arrays = [
        (np.where(usable, coord, graph.origin) - origin).astype(np.float32),
        np.zeros(coord.shape, np.uint8) if colour is None else colour,
        (normal[node] * usable).astype(np.float32),
        np.full(len(coord), UNLABELLED, np.int16) if scene.objects is None else scene.objects,
        scene.labels.confidence,
        origin,
        segment,
        segment,
    ]
    return [partial(_save, array) for array in arrays]


def _save(array: NDArray[Any], stream: BinaryIO) -> None:
    np.save(stream, array)
