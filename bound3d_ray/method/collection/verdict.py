"""What the scorer has found for each patch, and how much of it deserves a label."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.method.collection.beliefs import Beliefs, class_totals

_SMALL_SHARE, _LARGE_SHARE = 0.005, 0.3  # of the scene's area


class Caution(NamedTuple):
    """A class's confidence is raised to the power `least` × its relative size ** `growth`."""

    least: float
    growth: float


# docs/method.md gives the reasons for these.
_WITH_MODEL, _ALONE, _UNCLICKED = Caution(1.06, 0.28), Caution(1.4, 0.26), Caution(1.9, 0.13)
_FINE, _FINE_CLASSES = Caution(2.8, 0.3), (15, 22)  # it sets in between these many clicked classes
_COLOURLESS = 1.15  # doors and boards are then part of their walls
_HARMLESS_NOISE, _DOUBLING_NOISE = 0.005, 0.018  # metres


# Where clicks are scarce, most objects have none to defend them. Where they abound, the user has
# seen the labels and is correcting them. One click on each object gives a density of about 0.4.
_DENSITIES, _BY_DENSITY = (0.08, 0.16, 0.26, 0.45, 0.8), (2.3, 1.9, 1.05, 1.0, 0.5)


def caution_for(
    clicked_classes: int, density: float, has_model: bool, noise: float, has_colour: bool = True
) -> Caution:
    usual = _UNCLICKED if not clicked_classes else _WITH_MODEL if has_model else _ALONE
    ends = zip(usual, _FINE, strict=True)
    least, growth = (float(np.interp(clicked_classes, _FINE_CLASSES, pair)) for pair in ends)
    if clicked_classes:
        least *= float(np.interp(density, _DENSITIES, _BY_DENSITY))
    least *= 1 if has_colour else _COLOURLESS
    # A denoised scan looks as sure as a clean one, but has lost detail.
    return Caution(least * (1 + max(noise - _HARMLESS_NOISE, 0) / _DOUBLING_NOISE), growth)


class Verdict(NamedTuple):
    beliefs: Beliefs  # each patch's likeliest classes, best first, if it is no stray
    stray: Floats  # (P,) the chance that it is something that annotators leave without a class

    def discounted(self) -> Beliefs:
        return self.beliefs._replace(value=self.beliefs.value * (1 - self.stray[:, None]))

    def powers(self, area: Floats, caution: Caution) -> Floats:
        """(P,), at least 1. A large class can spare its doubtful points, and a small one cannot."""
        label, chance = self.beliefs.best()
        share = np.append(class_totals(label, chance * area, 0) / area.sum(), 0)
        size = share.clip(_SMALL_SHARE, _LARGE_SHARE) / _SMALL_SHARE
        return (caution.least * size**caution.growth).clip(1)[label]
