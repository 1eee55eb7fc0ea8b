"""Shapes and their categories, from any scans that `label` reads."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.errors import InputError
from bound3d_ray.formats.datasets import shapenet
from bound3d_ray.formats.scans import Scan, read_scan, scan_axes
from bound3d_ray.formats.truth import TruthSource, read_truth
from bound3d_ray.method.geometry.neighbours import nearest_neighbours
from bound3d_ray.method.geometry.normals import find_normals
from bound3d_ray.scene import UNLABELLED, Cloud

Categories = dict[str, list[int]]  # each one's parts, as indices into the classes

_PLANE_NEIGHBOURS = 12


class Shape(NamedTuple):
    category: str
    cloud: Cloud  # as its file has it
    usable: Bools  # (N,) the rows with a finite position; the next fields are of those
    coord: Floats  # upright, centred and of radius 1
    normal: Floats
    part: Ints  # the ground truth, or UNLABELLED throughout

    def is_annotated(self) -> bool:
        return bool((self.part != UNLABELLED).any())


def read_shape(scan: Scan, truth: TruthSource | None, classes: Sequence[str]) -> Shape:
    """Its category is its folder's name, or the name of that synset."""
    cloud, folder = read_scan(scan), scan.path.split("/")[-2]
    usable = np.asarray(np.isfinite(cloud.coord).all(1))
    coord = scan_axes(scan, None).upright(cloud.coord[usable].astype(np.float64))
    if not len(coord) or not np.ptp(coord, axis=0).any():
        raise InputError(f"{scan.path}: a shape needs at least two distinct, finite points")
    coord -= coord.mean(0)
    coord = (coord / np.linalg.norm(coord, axis=1).max()).astype(np.float32, order="C")
    first_radius = (2 * _PLANE_NEIGHBOURS / len(coord)) ** 0.5
    normal = find_normals(coord, nearest_neighbours(coord, _PLANE_NEIGHBOURS, first_radius, 2.0))[0]
    part = np.full(len(coord), UNLABELLED)
    if truth:
        part = read_truth(truth, len(usable), classes).segment[usable]
    category = shapenet.CATEGORIES[folder][0] if folder in shapenet.CATEGORIES else folder
    return Shape(category, cloud, usable, coord, normal, part)


def find_categories(shapes: Iterable[Shape], classes: Sequence[str]) -> Categories:
    """A category has the parts that its training shapes show, and all of ShapeNet-Part's."""
    seen: dict[str, set[int]] = {}
    for shape in shapes:
        seen.setdefault(shape.category, set()).update(np.unique(shape.part).tolist())
    if tuple(classes) == shapenet.CLASSES:
        for part, name in enumerate(classes):
            seen.get(name.partition("_")[0], set()).add(part)
    return {name: sorted(parts - {UNLABELLED}) for name, parts in sorted(seen.items())}


def category_among(categories: Categories, shape: Shape) -> str:
    """A model of one category also takes shapes from a folder that names none."""
    if shape.category in categories:
        return shape.category
    if len(categories) > 1 or any(
        shape.category == name for name, _ in shapenet.CATEGORIES.values()
    ):
        raise InputError(
            f"its folder makes it a {shape.category!r}, but the model knows {', '.join(categories)}"
        )
    return next(iter(categories))
