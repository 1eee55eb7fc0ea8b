"""How much each patch resembles what a class has labelled so far in this scene."""

from bound3d_ray.arrays import Floats, Ints, as_type, library, precise

_FOCUS = 2.2  # the power of the confidence by which a patch shapes its class's portrait
_SURPRISE = 0.07  # the ratio left to a trait that the class has never shown
# Unbounded, a rare colour would vouch for itself in whichever class first touched it.
_LARGEST_RATIO = 20.0
_BINS_PER_WIDTH = 1.5
_MOST_BINS = 256


class Likeness:
    """Naive Bayes over a few traits: their density in a class, over their density in the scene."""

    def __init__(self, area: Floats, colour: Floats, centre: Floats, structure: Floats) -> None:
        self._area = precise(area) ** 0.75
        self._traits = [
            _Trait(values, width, weight, self._area)
            for values, width, weight in (
                (colour[:, 0], 0.06, 0.23),
                (colour[:, 1], 0.02, 0.5),
                (colour[:, 2], 0.025, 0.45),
                (centre[:, 2], 0.2, 0.3),
                (structure, 0.15, 1.2),
            )
        ]

    def ratios(self, known: Ints, share: Floats, asked: Ints) -> Floats:
        """Learns from the classes `known` with their `share`; scores those `asked`. All (P, K)."""
        classes = int(max(known.max(), asked.max())) + 2  # row 0 takes the empty slots
        weight = (precise(share) ** _FOCUS * self._area[:, None]).ravel()
        xp = library(share)
        log_ratio = xp.zeros_like(share, dtype=xp.float64)
        for trait in self._traits:
            log_ratio += trait.log_ratios(known + 1, weight, asked + 1, classes)
        return xp.exp(log_ratio).clip(None, _LARGEST_RATIO)


class _Trait:
    def __init__(self, values: Floats, width: float, weight: float, area: Floats) -> None:
        xp = self._xp = library(values)
        bins = (values * (_BINS_PER_WIDTH / width)).round().clip(-_MOST_BINS, _MOST_BINS)
        self._bins = as_type(bins - bins.min(), "int32")[:, None]
        self._count = int(self._bins.max()) + 1
        steps = xp.arange(self._count, dtype=xp.float64, device=values.device)
        self._blur = xp.exp(-(((steps[:, None] - steps) / (2 * _BINS_PER_WIDTH)) ** 2))
        density = xp.bincount(self._bins[:, 0], area) / area.sum()
        self._scene, self._weight = density @ self._blur + 1e-12, weight

    def log_ratios(self, known: Ints, weight: Floats, asked: Ints, classes: int) -> Floats:
        xp, cells = self._xp, (known * self._count + self._bins).ravel()
        counts = xp.bincount(cells, weight, classes * self._count).reshape(classes, self._count)
        density = counts / (counts.sum(1)[:, None] + 1e-30) @ self._blur
        table = self._weight * xp.log(density / self._scene + _SURPRISE)
        return table.take(as_type(asked * self._count + self._bins, "int64"))
