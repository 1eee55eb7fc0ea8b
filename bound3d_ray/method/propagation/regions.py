"""The boundary region and the core: two thresholds, new seeds, and the arrival rate.

The confidence may come from anywhere; these rules do not ask.
"""

from bound3d_ray.arrays import Bools, Floats, Ints, as_type, library, precise
from bound3d_ray.settings import RoundSettings


def trusted(confidence: Floats, in_band: Bools, settings: RoundSettings) -> Bools:
    exact = precise(confidence)
    sure = (exact >= settings.core_threshold) | in_band & (exact >= settings.boundary_threshold)
    return sure & (confidence > 0)


def arrival_rate(labelled: Bools, in_band: Bools) -> float:
    """The boundary arrival rate (BAR): the labelled share of the boundary region."""
    count = library(in_band).count_nonzero
    return int(count(labelled & in_band)) / max(int(count(in_band)), 1)


def seed_candidates(confidence: Floats, in_band: Bools, settings: RoundSettings) -> Ints:
    """The confident core nodes."""
    least = max(settings.seed_threshold, settings.core_threshold)
    sure = ~in_band & (confidence >= least) & (confidence > 0)
    return as_type(library(sure).where(sure)[0], "int32")
