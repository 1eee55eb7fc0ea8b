"""Scores labels on clicks that had no part in making them.

Simply leaving a click out leaves its object unclicked, so it could only be labelled by a spill.
Here each click hands its class to a stand-in elsewhere on what is probably the same object. Labels
spread from the stand-ins alone, and are checked at the clicks, whose classes are known.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.method.geometry.groups import least_of_each
from bound3d_ray.scene import Labels
from bound3d_ray.settings import RoundSettings, Settings

# What `draw_stand_ins` expects its `guess` from: the defaults, with nothing left unlabelled.
GUESSING = Settings(rounds=RoundSettings(boundary_threshold=0, core_threshold=0))


def draw_stand_ins(
    coord: Floats, clicks: Ints, labels: Ints, guess: Labels, draws: int, seed: int
) -> Ints:
    """(draws, K) rows, each drawn by confidence among the points that its click accounts for.

    A click that accounts for no other point stands in for itself.
    """
    owner = np.full(len(coord), -1)
    for label in np.unique(labels):
        of_class, rows = np.flatnonzero(labels == label), guess.label == label
        owner[rows] = of_class[KDTree(coord[clicks[of_class]]).query(coord[rows])[1]]
    owner[clicks] = -1
    candidates = np.flatnonzero((owner >= 0) & (guess.confidence > 0))
    random, stand_ins = np.random.default_rng(seed), np.tile(clicks, (draws, 1))
    for row in stand_ins:
        # The first to arrive in a race of exponential waits is a draw in proportion to the rates.
        wait = random.exponential(size=len(candidates)) / guess.confidence[candidates]
        drawn = candidates[least_of_each(owner[candidates], wait)]
        row[owner[drawn]] = drawn
    return stand_ins


def labels_at_clicks(
    clicks: Ints, labels: Ints, stand_ins: Ints, spread: Callable[[Ints], Ints]
) -> tuple[Ints, Ints]:
    """The true and the given class of each held-out click, in each draw.

    `spread` takes one draw's rows, to be clicked with `labels`, and gives every point's label.
    """
    given = np.stack([spread(rows)[clicks] for rows in stand_ins])
    held_out = stand_ins != clicks
    return np.broadcast_to(labels, given.shape)[held_out], given[held_out]
