"""What one scene teaches the class model: a bounded sample of its patches, and its clicks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.beliefs import class_totals
from bound3d_ray.method.collection.features import PatchDescription, describe_patches
from bound3d_ray.method.collection.forest import draw_by_weight
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.scene import UNLABELLED, Labels, Origin

_DRAWS = 2500
_MOST_CLICKS = 300
_UNNAMED_CONFIDENCE = 0.3  # below this, a patch is an example of what nobody clicked


class Examples(NamedTuple):
    classes: list[str]
    features: Bytes  # (E, F)
    label: Ints  # (E,) indices into `classes`, or UNLABELLED for what nobody clicked
    weight: Floats  # (E,)
    click_features: Bytes  # (K, F)
    click_label: Ints  # (K,)


def collect_examples(
    graph: Graph,
    boundaries: Boundaries,
    labels: Labels,
    classes: Sequence[str],
    seed: int,
    patches: PatchDescription | None = None,
) -> Examples:
    """From the `labels` that a scene gets alone, which index its `classes`."""
    features = (patches or describe_patches(graph, boundaries)).features
    patch_of, count = graph.at_points(boundaries.patch_of, -1), len(features)
    clicks = np.flatnonzero(labels.origin == Origin.CLICK)
    spokesman = np.empty(count + 1, np.int64)  # the last takes the points passed over
    for points in (np.arange(len(patch_of)), clicks):
        spokesman[patch_of[points]] = points
    label, confidence = labels.label[spokesman[:-1]], labels.confidence[spokesman[:-1]]
    usable = np.flatnonzero((label != UNLABELLED) | (confidence < _UNNAMED_CONFIDENCE))
    side = np.sqrt(boundaries.area[usable])
    weight = balanced(label[usable] + 1, side)
    drawn, times = draw_by_weight(np.cumsum(weight, dtype=np.float64), _DRAWS, seed)
    rows, clicks = usable[drawn], clicks[:: len(clicks) // _MOST_CLICKS + 1]
    # A drawn patch stands for those like it that were not.
    stands_for = times * (side / weight)[drawn] * (weight.sum() / _DRAWS)
    return Examples(
        list(classes),
        features[rows],
        label[rows].astype(np.int32),
        stands_for.astype(np.float32),
        features[patch_of[clicks]],
        labels.label[clicks].astype(np.int32),
    )


def balanced(label: Ints, weight: Floats) -> Floats:
    """Divides by the root of the class's total, so that walls do not drown small objects."""
    return weight / np.sqrt(class_totals(label, weight, 0))[label]
