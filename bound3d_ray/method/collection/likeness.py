"""What each class looks like in this scene so far, and how much a patch resembles that."""

from collections.abc import Iterator

import numpy as np

from bound3d_ray.arrays import Floats, Ints, index, kernel
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.beliefs import Beliefs, class_totals
from bound3d_ray.method.collection.features import PatchDescription, columns
from bound3d_ray.method.collection.hierarchy import SURFACE

_TRAITS = [
    *columns(None, "lightness", "green to red", "blue to yellow", "height", "upward"),
    *columns(SURFACE, "log area"),
]
_BINS, _BLURS = 64, 5
_SURPRISE = 0.05  # the ratio left to a trait that the class has never shown
_TINY = 1e-9


class Likeness:
    def __init__(self, boundaries: Boundaries, patches: PatchDescription, classes: int) -> None:
        self._area, self._size, self._classes = boundaries.area, boundaries.area**0.75, classes
        self._bins = (patches.features.T[_TRAITS] // (256 // _BINS)).astype(np.int32)
        self._in_scene = _density(np.array([np.bincount(b, self._size, _BINS) for b in self._bins]))
        height = patches.height.clip(0, 3)
        self._traits = boundaries.structure, np.abs(boundaries.normal[:, 2]), height, height**2

    def portraits(self, beliefs: Beliefs) -> Iterator[Floats]:
        """For each class: its share of the scene, and its mean chance, shape and height."""
        label, chance = beliefs.best()
        weight = self._area * chance**3
        total = class_totals(label, weight, self._classes)
        *means, height, squared = (
            class_totals(label, weight * trait, self._classes) / (total + _TINY)
            for trait in (chance, *self._traits)
        )
        yield np.log(total / self._area.sum() + 1e-4)
        yield from (*means, height, np.sqrt((squared - height**2).clip(0)))

    def log_ratios(self, beliefs: Beliefs) -> Floats:
        """(traits, bins, classes): a trait's density in a class, over its density in the scene."""
        weight, first = self._size * beliefs.value[:, 0] ** 2, beliefs.label[:, 0].clip(0) * _BINS
        counts = [np.bincount(first + bins, weight, self._classes * _BINS) for bins in self._bins]
        in_class = _density(np.reshape(counts, (len(_TRAITS), -1, _BINS)))
        ratios = np.log(in_class / (self._in_scene[:, None] + _TINY) + _SURPRISE)
        return np.ascontiguousarray(ratios.swapaxes(1, 2), np.float32)

    def of_candidates(self, log_ratios: Floats, patch: Ints, label: Ints) -> Floats:
        """The ratio of each trait, and the highest total of any other class."""
        return _candidate_ratios(log_ratios, self._bins, patch, label)


@kernel
def _candidate_ratios(log_ratios: Floats, bins: Ints, patch: Ints, label: Ints) -> Floats:
    traits, _, classes = log_ratios.shape
    found, total = np.empty((traits + 1, len(patch)), np.float32), np.empty(classes, np.float32)
    for i in range(len(patch)):
        if i == 0 or patch[i] != patch[i - 1]:
            total[:] = 0
            for trait in range(traits):
                place = index(bins[trait, index(patch[i])])
                for other in range(classes):
                    total[other] += log_ratios[trait, place, other]
        for trait in range(traits):
            found[trait, i] = log_ratios[trait, bins[trait, patch[i]], label[i]]
        rival = np.float32(0)
        for other in range(classes):
            rival = max(rival, total[other] * np.float32(other != label[i]))
        found[traits, i] = rival
    return found


def _density(counts: Floats) -> Floats:
    for _ in range(_BLURS):
        padded = np.concatenate([counts[..., :1], counts, counts[..., -1:]], -1)
        counts = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
    return counts / (counts.sum(-1, keepdims=True) + _TINY)
