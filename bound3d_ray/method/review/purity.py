"""Purity without ground truth, from confidence that was calibrated on annotated rooms."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.scene import UNLABELLED, Labels, Origin

# benchmarks/purity.py fits these: one for each column of `evidence`.
WEIGHTS = (-2.77, 0.86, 0.24, 0.45)
# The spread of the error in log odds: what a collection's scenes share, and what each adds.
_SHARED_ERROR, _SCENE_ERROR = 0.35, 0.75
_NINETY_PERCENT = 1.645  # standard deviations
# Beyond what the fit has seen, these count as their nearest end.
_CLICKS, _PATCHES_PER_SQUARE_METRE = (10, 100), (10, 150)
_SAMPLE = 4000
_MOST_CLICKED = 0.05  # share of the points


class Estimate(NamedTuple):
    """Percentages: the purity, and a 90% interval."""

    purity: float
    low: float
    high: float


def evidence(labels: Labels, boundaries: Boundaries, rows: Ints) -> Floats:
    """(K, 4). A rough scan falls into more patches, which lowers confidence more than purity."""
    clicks = np.count_nonzero(labels.origin == Origin.CLICK)
    roughness = len(boundaries.area) / boundaries.area.sum()
    confidence = labels.confidence[rows].astype(np.float64).clip(0.01, 0.999)
    columns = (
        1.0,
        np.log(confidence / (1 - confidence)),
        np.log(np.clip(clicks, *_CLICKS)),
        np.log(np.clip(roughness, *_PATCHES_PER_SQUARE_METRE)),
    )
    return np.column_stack(np.broadcast_arrays(*columns))


def sample_labelled(labels: Labels) -> Ints:
    rows = np.flatnonzero(labels.label != UNLABELLED)
    return rows[:: max(len(rows) // _SAMPLE, 1)]


def is_dense(labels: Labels) -> bool:
    """Whether the clicks are labels in bulk, such as predictions, of which nothing is known."""
    clicks = np.count_nonzero(labels.origin == Origin.CLICK)
    return bool(clicks > _MOST_CLICKED * len(labels.origin))


def scene_purity(
    labels: Labels, boundaries: Boundaries, weights: Sequence[float] = WEIGHTS
) -> float | None:
    """The expected share of right labels, 0 to 1, if the clicks are right."""
    if is_dense(labels):
        return None
    rows = sample_labelled(labels)
    chance = 1 / (1 + np.exp(-evidence(labels, boundaries, rows) @ weights))
    chance[labels.origin[rows] == Origin.CLICK] = 1
    return round(float(chance.mean()), 5)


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
