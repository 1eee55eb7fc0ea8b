"""What one scene teaches the forests: its patches, and those of turned and tinted copies.

A copy falls into other patches, which shows the forests what is chance in them.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from bound3d_ray.arrays import Bytes, Ints
from bound3d_ray.method.collection.features import (
    PatchDescription,
    describe_patches,
    without_colour,
)
from bound3d_ray.method.geometry.groups import least_of_each
from bound3d_ray.method.prepared import PreparedScene, prepare_cloud
from bound3d_ray.scene import UNLABELLED, Cloud
from bound3d_ray.settings import Settings
from bound3d_ray.training.augment import crop
from bound3d_ray.training.forests import LabelledPatches

_MOST_NODES, _MOST_POINTS = 200_000, 1_000_000  # of a copy
_STRETCH, _BRIGHTNESS, _TINT = 0.08, (0.8, 1.1), 0.05


class ForestExamples(NamedTuple):
    coloured: list[LabelledPatches]  # which are grey too where the scene is
    grey: list[LabelledPatches]


def forest_examples(
    scene: PreparedScene,
    patches: PatchDescription,
    colour: Bytes | None,
    label: Ints,
    copies: int,
    settings: Settings,
) -> ForestExamples:
    """`colour` and `label` are the input points'. Of a large scene, it takes one part."""
    graph, random = scene.graph, np.random.default_rng([settings.seed, len(label)])
    is_labelled, in_part = np.zeros((2, len(graph.coord) + 1), np.bool_)
    is_labelled[graph.node_of_point[label != UNLABELLED]] = True
    in_part[crop(graph.coord, is_labelled[:-1], _MOST_NODES, random)] = True
    rows = np.flatnonzero(in_part[graph.node_of_point])
    rows = rows[:: len(rows) // _MOST_POINTS + 1]

    def copy(has_colour: bool) -> LabelledPatches:
        turn = Rotation.from_rotvec([0, 0, random.uniform(0, 2 * np.pi)])
        coord = turn.apply(graph.points[rows] * (1 + random.uniform(-_STRETCH, _STRETCH, 3)))
        gain = random.uniform(*_BRIGHTNESS) * (1 + random.uniform(-_TINT, _TINT, 3))
        tinted = None
        if has_colour and colour is not None:
            tinted = (colour[rows] * gain).clip(0, 255).astype(np.uint8)
        turned = prepare_cloud(Cloud(coord.astype(np.float32), tinted), settings)
        return _labelled(turned, describe_patches(*turned), label[rows])

    whole = [_labelled(scene, patches, label)] if len(graph.coord) <= _MOST_NODES else []
    coloured = whole + [copy(True) for _ in range(copies + 1 - len(whole))]
    features = without_colour(coloured[0].patches.features)
    grey = coloured[0]._replace(patches=coloured[0].patches._replace(features=features))
    if colour is None:
        return ForestExamples(*[[grey, *coloured[1:]]] * 2)
    return ForestExamples(coloured, [grey, *(copy(False) for _ in range(min(copies, 1)))])


def _labelled(scene: PreparedScene, patches: PatchDescription, label: Ints) -> LabelledPatches:
    """A patch has the label that most of its labelled points have."""
    patch = scene.graph.at_points(scene.boundaries.patch_of, -1).astype(np.int64)
    given = (label != UNLABELLED) & (patch >= 0)
    pairs, points = np.unique(patch[given] << 32 | label[given], return_counts=True)
    commonest = pairs[least_of_each(pairs >> 32, -1.0 * points)]
    of_patch = np.full(len(patches.features), UNLABELLED, np.int32)
    of_patch[commonest >> 32] = commonest & 0xFFFFFFFF
    return LabelledPatches(patches, scene.boundaries.area, of_patch)
