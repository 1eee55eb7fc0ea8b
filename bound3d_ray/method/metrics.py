"""Coverage, purity and mIoU, from confusion matrices that add up over scenes."""

from dataclasses import dataclass

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints

BOUNDARY_RADIUS = 0.1  # metres to the nearest point of another true class


@dataclass(frozen=True)
class ClassScore:
    points: int
    coverage: float
    purity: float | None  # of the annotated points that were given this class, if any
    iou: float


@dataclass(frozen=True)
class Scores:
    """Percentages. docs/results.md defines each."""

    scenes: int
    coverage: float
    purity: float
    boundary_coverage: float
    boundary_purity: float
    miou: float
    boundary_miou: float
    spill: float
    classes: dict[str, ClassScore]


def confusions(coord: Floats, truth: Ints, label: Ints, classes: int) -> Ints:
    """(2, C + 1, C + 1) counts by truth and label, of all points and of those at true boundaries.

    Row 0 is unannotated and column 0 unlabelled.
    """
    cell, size = (truth + 1) * (classes + 1) + label + 1, classes + 1
    parts = cell, cell[near_another_class(coord, truth)]
    return np.stack([np.bincount(part, minlength=size**2).reshape(size, size) for part in parts])


def near_another_class(coord: Floats, truth: Ints) -> Bools:
    from scipy.spatial import KDTree  # slow to import, and labelling needs only `Scores`

    known = (truth >= 0) & np.isfinite(coord).all(1)
    near = np.zeros(len(coord), np.bool_)
    for label in np.unique(truth[known]):
        inside = known & (truth == label)
        others = KDTree(coord[known & ~inside], balanced_tree=False, compact_nodes=False)
        near[inside] = np.isfinite(
            others.query(coord[inside], distance_upper_bound=BOUNDARY_RADIUS)[0]
        )
    return near


def score(counts: Ints, classes: list[str], scenes: int) -> Scores:
    everywhere, boundary = counts[:, 1:]
    right, given = everywhere[:, 1:].diagonal(), everywhere[:, 1:].sum(0)
    by_class = {
        classes[c]: ClassScore(
            points=int(everywhere[c].sum()),
            coverage=_percent(everywhere[c, 1:].sum(), everywhere[c].sum()),
            purity=_percent(right[c], given[c]) if given[c] else None,
            iou=_percent(iou, 1),
        )
        for c, iou in _ious(everywhere).items()
    }
    return Scores(
        scenes,
        *_coverage_and_purity(everywhere),
        *_coverage_and_purity(boundary),
        miou=_mean_iou(everywhere),
        boundary_miou=_mean_iou(boundary),
        spill=_percent(counts[0, 0, 1:].sum(), counts[0, 0].sum()),
        classes=by_class,
    )


def _coverage_and_purity(known: Ints) -> tuple[float, float]:
    judged = known[:, 1:]
    return _percent(judged.sum(), known.sum()), _percent(judged.trace(), judged.sum())


def _ious(known: Ints) -> dict[int, float]:
    """For the classes that occur in the truth. A point without a label is a miss."""
    right, true, given = known[:, 1:].diagonal(), known.sum(1), known[:, 1:].sum(0)
    return {int(c): right[c] / (true[c] + given[c] - right[c]) for c in np.flatnonzero(true)}


def _mean_iou(known: Ints) -> float:
    ious = _ious(known)
    return _percent(sum(ious.values()), len(ious))


def _percent(part: float, whole: float) -> float:
    return round(100 * float(part) / max(float(whole), 1), 1)
