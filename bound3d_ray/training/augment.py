"""Crops around clicks, each seen in a weak and a strong view."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.config.training import AugmentSettings, LearningSettings
from bound3d_ray.scene import Origin
from bound3d_ray.training.inputs import Sample, Surface, Voxels, stack, turned, voxelise


class Batch(NamedTuple):
    """The other fields are by scored point."""

    voxels: Voxels  # `of_point` lists the points in the strong views, then again in the weak ones
    label: Ints
    clicked: Bools
    boundary_distance: Floats


def make_batch(samples: Sequence[Sample], settings: LearningSettings, random: Generator) -> Batch:
    size, strong, weak, targets = settings.model.voxel, list[Voxels](), list[Voxels](), []
    for sample in samples:
        clicked = sample.origin == Origin.CLICK
        rows = crop(sample.surface.coord, clicked, settings.training.crop_points, random)
        surface = sample.surface.take(rows)
        views = [voxelise(strong_view(surface, settings.augment, random), size)]
        if settings.loss.consistency or settings.loss.auxiliary:
            views.append(voxelise(weak_view(surface, settings.augment, random), size))
        scored = _one_a_voxel(views[0], clicked[rows], random)
        for view, parts in zip(views, (strong, weak), strict=False):
            parts.append(view.asked_at(scored))
        rows = rows[scored]
        targets.append((sample.label[rows], clicked[rows], sample.boundary_distance[rows]))
    return Batch(stack(strong + weak), *map(np.concatenate, zip(*targets, strict=True)))


def crop(coord: Floats, clicked: Bools, most: int, random: Generator) -> Ints:
    """Around a click, if there is one. Height counts little, so floor and ceiling stay in view."""
    if len(coord) <= most:
        return np.arange(len(coord))
    middle = random.choice(np.flatnonzero(clicked) if clicked.any() else len(coord))
    away = np.square(coord - coord[middle])
    return np.sort(np.argpartition(away @ np.array([1, 1, 0.1], np.float32), most)[:most])


def weak_view(surface: Surface, settings: AugmentSettings, random: Generator) -> Surface:
    return turned(surface, _upright(settings, random), random.random(3))


def strong_view(surface: Surface, settings: AugmentSettings, random: Generator) -> Surface:
    tilt = Rotation.from_rotvec(settings.tilt * random.uniform(-1, 1, 3), degrees=True).as_matrix()
    stretch = 1 + settings.stretch * random.uniform(-1, 1, 3)
    surface = turned(surface, tilt @ _upright(settings, random) * stretch, random.random(3))
    if not surface.colour.any():
        return surface
    gain, cast = random.normal(0, settings.colour * np.array([[0.15], [0.2]]), (2, 3))
    noise = random.standard_normal(surface.colour.shape, np.float32) * (0.1 * settings.colour)
    colour = surface.colour * np.exp(gain, dtype=np.float32) + cast.astype(np.float32) + noise
    is_dropped = random.random() < settings.colour_drop
    return surface.without_colour() if is_dropped else surface._replace(colour=colour)


def _upright(settings: AugmentSettings, random: Generator) -> Floats:
    yaw = Rotation.from_rotvec([0, 0, random.uniform(0, 2 * np.pi)]).as_matrix()
    return yaw * [random.choice([-1, 1]), 1, 1] * (1 + settings.scale * random.uniform(-1, 1))


def _one_a_voxel(voxels: Voxels, clicked: Bools, random: Generator) -> Ints:
    """A random point of each voxel, and a click where the voxel holds one."""
    order = random.permutation(len(clicked))
    chosen = np.empty(len(voxels.cells), np.int64)
    for points in (order, order[clicked[order]]):
        chosen[voxels.of_point[points]] = points
    return chosen
