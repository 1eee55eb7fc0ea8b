"""Purity without ground truth, from confidence that was calibrated on annotated rooms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.scene import UNLABELLED, Labels, Origin

# The spread of the error in log odds: what a collection's scenes share, and what each adds.
_SHARED_ERROR, _SCENE_ERROR = 0.35, 0.75
_NINETY_PERCENT = 1.645  # standard deviations
_MOST_CLICKED = 0.05  # share of the points


class Estimate(NamedTuple):
    """Percentages: the purity, and a 90% interval."""

    purity: float
    low: float
    high: float


def is_dense(labels: Labels) -> bool:
    """Whether the clicks are labels in bulk, such as predictions, of which nothing is known."""
    clicks = np.count_nonzero(labels.origin == Origin.CLICK)
    return bool(clicks > _MOST_CLICKED * len(labels.origin))


def scene_purity(labels: Labels) -> float | None:
    """The expected share of right labels, 0 to 1: their mean confidence."""
    confidence = labels.confidence[labels.label != UNLABELLED]
    if is_dense(labels) or not len(confidence):
        return None
    return round(float(confidence.mean(dtype=np.float64)), 5)


def pooled(scenes: Sequence[tuple[float, int]]) -> Estimate | None:
    """From each scene's purity and its number of labelled points."""
    if not scenes:
        return None
    purity, points = np.array(scenes).T
    if not (wrong := (1 - purity) * points).any():
        return Estimate(100.0, 100.0, 100.0)
    error = np.hypot(_SHARED_ERROR, _SCENE_ERROR * np.linalg.norm(wrong / wrong.sum()))
    odds = (points.sum() / wrong.sum() - 1) * np.exp(_NINETY_PERCENT * error * np.r_[0, -1, 1])
    return Estimate(*(100 * odds / (1 + odds)).round(1).tolist())
