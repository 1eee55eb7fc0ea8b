"""What the scorer has found for each patch, and how much of it deserves a label."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.method.collection.beliefs import Beliefs, class_totals

_SMALL_SHARE, _LARGE_SHARE = 0.003, 0.3  # of the scene's area


class Caution(NamedTuple):
    """A class's confidence is raised to the power `least` × its relative size ** `growth`."""

    least: float
    growth: float


# docs/method.md gives the reasons for these.
_CLICKS_AND_MODEL, _ONE_OF_THEM = Caution(1, 0.17), Caution(1.35, 0.17)
_FINE, _FINE_CLASSES = Caution(1.7, 0.27), (15, 22)  # it sets in between these many clicked classes


def caution_for(clicked_classes: int, has_model: bool) -> Caution:
    usual = _CLICKS_AND_MODEL if clicked_classes and has_model else _ONE_OF_THEM
    ends = zip(usual, _FINE, strict=True)
    return Caution(*(float(np.interp(clicked_classes, _FINE_CLASSES, pair)) for pair in ends))


class Verdict(NamedTuple):
    beliefs: Beliefs  # each patch's likeliest classes, best first, if it is no stray
    stray: Floats  # (P,) the chance that it is something that annotators leave without a class

    def discounted(self) -> Beliefs:
        return self.beliefs._replace(value=self.beliefs.value * (1 - self.stray[:, None]))

    def powers(self, area: Floats, caution: Caution) -> Floats:
        """(P,), at least 1. A large class can spare its doubtful points, and a small one cannot."""
        label, chance = (part[:, 0] for part in self.beliefs)
        share = np.append(class_totals(label, chance * area, 0) / area.sum(), 0)
        size = share.clip(_SMALL_SHARE, _LARGE_SHARE) / _SMALL_SHARE
        return (caution.least * size**caution.growth)[label]
