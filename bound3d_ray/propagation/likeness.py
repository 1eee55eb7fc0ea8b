"""How much each patch resembles what a class has labelled so far in this scene."""

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.boundaries.find import Boundaries

_FOCUS = 2.2  # the power of the confidence by which a patch shapes its class's portrait
_SURPRISE = 0.07  # the ratio left to a trait that the class has never shown
# Unbounded, a rare colour would vouch for itself in whichever class first touched it.
_LARGEST_RATIO = 20.0
_BINS_PER_WIDTH = 1.5
_MOST_BINS = 256


class Likeness:
    """Naive Bayes over a few traits: their density in a class, over their density in the scene."""

    def __init__(self, boundaries: Boundaries) -> None:
        self._area = boundaries.area**0.75
        self._traits = [
            _Trait(values, width, weight, self._area)
            for values, width, weight in (
                (boundaries.colour[:, 0], 0.06, 0.23),
                (boundaries.colour[:, 1], 0.02, 0.5),
                (boundaries.colour[:, 2], 0.025, 0.45),
                (boundaries.centre[:, 2], 0.2, 0.3),
                (boundaries.structure, 0.15, 1.2),
            )
        ]

    def ratios(self, known: Ints, share: Floats, asked: Ints) -> Floats:
        """Learns from the classes `known` with their `share`; scores those `asked`. All (P, K)."""
        classes = int(max(known.max(), asked.max())) + 2  # row 0 takes the empty slots
        weight = (share**_FOCUS * self._area[:, None]).ravel()
        log_ratio = np.zeros(asked.shape, np.float32)
        for trait in self._traits:
            log_ratio += trait.log_ratios(known + 1, weight, asked + 1, classes)
        return np.minimum(np.exp(log_ratio), _LARGEST_RATIO)


class _Trait:
    def __init__(self, values: Floats, width: float, weight: float, area: Floats) -> None:
        bins = np.rint(values * (_BINS_PER_WIDTH / width)).clip(-_MOST_BINS, _MOST_BINS)
        self._bins = (bins - bins.min()).astype(np.int32)[:, None]
        self._count = int(self._bins.max()) + 1
        apart = np.subtract.outer(np.arange(self._count), np.arange(self._count))
        self._blur = np.exp(-((apart / (2 * _BINS_PER_WIDTH)) ** 2))
        self._scene = np.bincount(self._bins[:, 0], area) / area.sum() @ self._blur + 1e-12
        self._weight = weight

    def log_ratios(self, known: Ints, weight: Floats, asked: Ints, classes: int) -> Floats:
        cells = (known * self._count + self._bins).ravel()
        counts = np.bincount(cells, weight, classes * self._count).reshape(classes, self._count)
        density = counts / (counts.sum(1, keepdims=True) + 1e-30) @ self._blur
        table: Floats = self._weight * np.log(density / self._scene + _SURPRISE)
        return table.take(asked * self._count + self._bins)
