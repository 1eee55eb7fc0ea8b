"""ShapeNet-Part's instance and class mIoU."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import mean

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.scene import UNLABELLED


@dataclass(frozen=True)
class PartScores:
    """Percentages."""

    shapes: int
    instance_miou: float  # the mean over shapes
    class_miou: float  # the mean over categories
    categories: dict[str, float]  # the mean over each one's shapes


def shape_iou(truth: Ints, label: Ints, parts: Sequence[int]) -> float:
    """The mean over its category's `parts`. One that neither side has scores 1."""
    annotated = truth != UNLABELLED
    true, given = (labels[annotated, None] == np.asarray(parts) for labels in (truth, label))
    union = (true | given).sum(0)
    return float(np.where(union, (true & given).sum(0) / union.clip(1), 1).mean())


def score_shapes(ious: Iterable[tuple[str, float]]) -> PartScores:
    """From each shape's category and IoU."""
    by_category: dict[str, list[float]] = {}
    for category, iou in sorted(ious):
        by_category.setdefault(category, []).append(100 * iou)
    every = [iou for category_ious in by_category.values() for iou in category_ious]
    means = {name: mean(category_ious) for name, category_ious in by_category.items()}
    rounded = {name: round(value, 1) for name, value in means.items()}
    return PartScores(len(every), round(mean(every), 1), round(mean(means.values()), 1), rounded)
