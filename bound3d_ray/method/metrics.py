"""Coverage, purity and mIoU, from confusion matrices that add up over scenes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.scene import UNLABELLED, Truth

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


class Counts(NamedTuple):
    confusions: Ints
    objects: Floats = np.zeros(4)  # as from `object_counts`


def confusions(coord: Floats, truth: Ints, label: Ints, classes: int) -> Ints:
    """(2, C + 1, C + 1) counts by truth and label, of all points and of those at true boundaries.

    Row 0 is unannotated and column 0 unlabelled.
    """
    parts = ..., near_another_class(coord, truth)
    return np.stack([confusion(truth[rows], label[rows], classes) for rows in parts])


def confusion(truth: Ints, label: Ints, classes: int) -> Ints:
    size = classes + 1
    return np.bincount(cell_of(truth, label, classes), minlength=size**2).reshape(size, size)


def cell_of(truth: Ints, label: Ints, classes: int) -> Ints:
    """Each point's place in the flattened confusion matrix."""
    return (truth + 1) * (classes + 1) + label + 1


def near_another_class(coord: Floats, truth: Ints) -> Bools:
    from bound3d_ray.method.geometry.neighbours import near_other_label  # Numba is slow to import

    near = (truth >= 0) & np.isfinite(coord).all(1)
    if len(known := coord[near].astype(np.float64)):
        near[near] = near_other_label(known - known[0], truth[near], BOUNDARY_RADIUS)
    return near


def score(counts: Ints, classes: list[str], scenes: int, wanted: Bools | None = None) -> Scores:
    """A label of a class that is not `wanted` counts as none. A wanted one is wrong on the rest."""
    wanted = np.ones(len(classes), np.bool_) if wanted is None else wanted
    everywhere, boundary = (_Tally.of(known, wanted) for known in counts[:, 1:])
    by_class = {
        classes[c]: ClassScore(
            points=int(everywhere.true[c]),
            coverage=_percent(everywhere.covered[c], everywhere.true[c]),
            purity=_percent(everywhere.right[c], given) if (given := everywhere.given[c]) else None,
            iou=_percent(iou, 1),
        )
        for c, iou in everywhere.ious().items()
    }
    return Scores(
        scenes,
        *everywhere.coverage_and_purity(),
        *boundary.coverage_and_purity(),
        miou=everywhere.mean_iou(),
        boundary_miou=boundary.mean_iou(),
        spill=_percent(counts[0, 0, 1:][wanted].sum(), counts[0, 0].sum()),
        classes=by_class,
    )


class _Tally(NamedTuple):
    """Annotated points, by class."""

    true: Ints
    covered: Ints  # of the true ones, those that have a label
    given: Ints
    right: Ints

    @classmethod
    def of(cls, known: Ints, wanted: Bools) -> "_Tally":
        judged = known[:, 1:] * wanted
        return cls(known.sum(1) * wanted, judged.sum(1) * wanted, judged.sum(0), judged.diagonal())

    def coverage_and_purity(self) -> tuple[float, float]:
        true, covered, given, right = (counts.sum() for counts in self)
        return _percent(covered, true), _percent(right, given)

    def ious(self) -> dict[int, float]:
        """For the classes that occur in the truth. A point without a label is a miss."""
        union = self.true + self.given - self.right
        return {int(c): self.right[c] / union[c] for c in np.flatnonzero(self.true)}

    def mean_iou(self) -> float:
        ious = self.ious()
        return _percent(sum(ious.values()), len(ious))


def _percent(part: float, whole: float) -> float:
    return round(100 * float(part) / max(float(whole), 1), 1)


@dataclass(frozen=True)
class ObjectScores:
    """Percentages. An object is found where a labelled object of its class has an IoU of 50."""

    true: int
    mean_iou: float  # of each true object with the labelled one of its class that fits it best
    recall: float
    precision: float  # among the labelled objects that lie mostly on annotated points


def object_counts(truth: Truth, label: Ints, objects: Ints, wanted: Bools) -> Floats:
    """True objects, the sum of their IoUs, those found, and labelled objects. They add up."""
    assert truth.instance is not None
    is_known = (truth.segment >= 0) & (truth.instance >= 0)
    keys = truth.instance[is_known].astype(np.int64) * len(wanted) + truth.segment[is_known]
    names, true, true_size = np.unique(keys, return_inverse=True, return_counts=True)
    given = np.where(np.append(wanted, False)[label], objects, UNLABELLED).astype(np.int64) + 1
    size = np.bincount(given[is_known], minlength=given.max() + 1)
    is_right = (label == truth.segment)[is_known]
    pairs, shared = np.unique(true[is_right] << 32 | given[is_known][is_right], return_counts=True)
    first, second, best = pairs >> 32, pairs & 0xFFFFFFFF, np.zeros(len(names))
    np.maximum.at(best, first, shared / (true_size[first] + size[second] - shared))
    best = best[wanted[names % len(wanted)]]
    judged = np.count_nonzero((2 * size > np.bincount(given))[1:])
    return np.array([len(best), best.sum(), np.sum(best >= 0.5), judged])


def object_scores(counts: Floats) -> ObjectScores:
    true, ious, found, judged = counts
    shares = _percent(ious, true), _percent(found, true), _percent(found, max(judged, found))
    return ObjectScores(int(true), *shares)
