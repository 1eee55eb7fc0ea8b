"""Whether two clicks of one class, whose grounds meet, lie on one object."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.method.backends.claims import COST_UNIT
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.groups import group_means
from bound3d_ray.method.objects.parts import Parts

# Of a pair's `terms`. scripts/fit_objects.py fits them.
WEIGHTS = 1.18, 0.02, 0.74, 1.37, -1.64, -0.07, 0.28, 2.36, 0.42, -2.3, 1.76, 1.55, 1.88, 0.57
_EASY = 0.5  # a path's cost
_PART_OF_IT = 0.4  # metres within which a face that turns away is a seat's back, or the like


class Pairs(NamedTuple):
    clicks: Ints  # (2, N)
    terms: Floats  # (N, WEIGHTS)

    def log_odds(self) -> Floats:
        return (self.terms * WEIGHTS).sum(1)


def meeting_pairs(
    boundaries: Boundaries, parts: Parts, clicked: Ints, winner: Ints, cost: Ints
) -> Pairs:
    """`clicked` are the clicks' parts; each part has its nearest click, or -1, at some `cost`."""
    ends, count = np.array([parts.first, parts.second]), len(clicked)
    meet = np.flatnonzero(winner[parts.first] != winner[parts.second])
    low, high = np.sort(winner[ends[:, meet]], 0).astype(np.int64)
    keys, pair = np.unique(low * count + high, return_inverse=True)
    clicks, length = np.array(np.divmod(keys, count)), np.full(len(keys), np.inf)
    np.minimum.at(length, pair, (cost[ends[:, meet]].sum(0) + parts.cost[meet]) * COST_UNIT)
    contact = np.bincount(pair, parts.contact[meet], len(keys))

    won = np.flatnonzero((winner >= 0) & (parts.area > 0))
    patch = parts.patch[won]
    centre, upward = boundaries.centre[patch], np.abs(boundaries.normal[patch, 2])
    reach = (centre[:, :2] ** 2).sum(1) + parts.area[won] / 12
    traits = np.column_stack([centre, reach, boundaries.structure[patch], upward])
    mean, area = group_means(
        traits.astype(np.float32), parts.area[won].astype(np.float32), winner[won], count
    )
    spread = np.sqrt((mean[:, 3] - (mean[:, :2] ** 2).sum(1)).clip(1e-4))
    first, second = mean[clicks]
    apart, smaller = np.linalg.norm((first - second)[:, :2], axis=1), area[clicks].min(0) + 1e-3
    at_clicks = parts.patch[clicked][clicks]
    structure = np.minimum(first[:, 4], second[:, 4])
    alike = np.abs(np.prod(boundaries.normal[at_clicks], 0).sum(1))
    repeats = np.sum(length < _EASY) + count - len(np.unique(clicked))
    terms = [
        np.ones(len(keys)),
        np.log(length + 0.05),
        np.log(contact / np.sqrt(smaller) + 0.01),
        np.log(apart + 0.05),
        np.log(apart / spread[clicks].sum(0) + 0.2),
        np.log(smaller),
        np.abs(first[:, 2] - second[:, 2]).clip(max=1),
        np.abs(first[:, 5] - second[:, 5]),
        np.equal(*boundaries.surface_of[at_clicks]),
        structure,
        structure * alike,
        alike,
        (1 - alike) * (1 - structure) * np.exp(-((apart / _PART_OF_IT) ** 2)),
        # Where few clicks meet a fellow across an easy border, the user clicks each object once.
        np.log((repeats - (length < _EASY) + 1) / (count + 10)),
    ]
    return Pairs(clicks, np.column_stack(terms))
