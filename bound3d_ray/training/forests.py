"""The forests that vote beside a model's network, and make other mistakes than it does.

A first forest judges each patch by its features. A second also sees what the first makes of the
patch's surroundings, and has learnt that from votes on scenes which the first had not seen.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints
from bound3d_ray.method.collection.beliefs import Beliefs, look_up, no_beliefs
from bound3d_ray.method.collection.features import FEATURES, PatchDescription
from bound3d_ray.method.collection.forest import Forest, fit_forest, forest_votes, is_sound
from bound3d_ray.method.collection.hierarchy import CELL, MEDIUM, NEIGHBOURS, SMALL, SURFACE
from bound3d_ray.method.collection.opinions import Opinion
from bound3d_ray.scene import UNLABELLED

_LEVELS = SURFACE, SMALL, MEDIUM, NEIGHBOURS, None
_MOST_TOLD = (256 - FEATURES) // (1 + len(_LEVELS))  # classes; a tree has 256 features at most
_FOLDS, _FOLD_TREES, _FIRST_TREES, _SECOND_TREES, _DRAWS = 5, 20, 50, 100, 30_000
_AREA_POWER, _BALANCE = 0.75, 0.7


class LabelledPatches(NamedTuple):
    patches: PatchDescription
    area: Floats
    label: Ints  # or UNLABELLED


class Forests(NamedTuple):
    first: Forest
    second: Forest
    told: Ints  # the commonest classes, whose votes the second sees
    known: Ints  # the classes that they have learnt
    agreement: float  # of the first with the labels of unseen scenes: how alike the rooms are

    def votes(self, patches: PatchDescription) -> Beliefs:
        """Each patch's own beside its neighbours', so a class may come twice."""
        classes = int(self.known.max()) + 1
        first = _votes(self.first, 0, patches.features, classes)
        second = _votes(self.second, 0, _with_surroundings(patches, first, self.told), classes)
        nearby = Opinion(second, patches.hierarchy, classes).around(NEIGHBOURS)
        return Beliefs(
            np.hstack([second.label, nearby.label]), np.hstack([second.value, nearby.value])
        )

    def are_sound(self, classes: int) -> bool:
        """The kernels check no bounds, so stored forests have to pass this."""
        if not all(a.ndim == 1 and a.size and a.dtype == np.int32 for a in (self.told, self.known)):
            return False
        widths = FEATURES, FEATURES + (1 + len(_LEVELS)) * len(self.told)
        most = int(self.known.max()) + 1
        in_range = self.known.min() >= 0 and most <= classes
        return in_range and all(map(is_sound, self[:2], widths, (most, most)))


def fit_forests(scenes: Sequence[Sequence[LabelledPatches]], seed: int) -> Forests:
    """Each scene comes as one copy or more, and some patch has a label."""
    copies = [copy for scene in scenes for copy in scene]
    label, area = (
        np.concatenate([c.label for c in copies]),
        np.concatenate([c.area for c in copies]),
    )
    rows = np.flatnonzero(label != UNLABELLED)
    weight = area[rows].astype(np.float64) ** _AREA_POWER
    total = np.bincount(label[rows], weight)
    weight /= total[label[rows]] ** _BALANCE
    known = np.flatnonzero(total).astype(np.int32)
    told = known[np.argsort(-total[known], kind="stable")[:_MOST_TOLD]]

    def fitted(features: Bytes, trees: int, fold: Ints) -> Forest:
        draws = min(_DRAWS, 2 * len(rows))
        return fit_forest(features[rows], label[rows], weight, fold[rows], trees, draws, seed)

    if len(scenes) > 1:
        fold = np.repeat(np.arange(len(scenes)), [sum(len(c.label) for c in s) for s in scenes])
    else:  # it has to check itself, in pieces
        fold = np.concatenate([copy.patches.hierarchy.group_of[CELL] for copy in copies])
    used = np.unique(fold[rows] % _FOLDS)
    fold = np.searchsorted(used, fold % _FOLDS) % len(used)
    features = np.concatenate([copy.patches.features for copy in copies])
    by_fold, unseen = fitted(features, _FOLD_TREES, fold), no_beliefs(len(label))
    for number in range(len(used)):
        left_out = fold == number
        votes = _votes(by_fold, number, features[left_out], len(total))
        unseen.label[left_out], unseen.value[left_out] = votes
    ends = np.cumsum([len(copy.label) for copy in copies])[:-1]
    of_copies = zip(copies, np.split(unseen.label, ends), np.split(unseen.value, ends), strict=True)
    seen = [
        _with_surroundings(copy.patches, Beliefs(label, share), told)
        for copy, label, share in of_copies
    ]
    right = look_up(unseen, rows.astype(np.int32), label[rows])[0]
    return Forests(
        fitted(features, _FIRST_TREES, 0 * fold),
        fitted(np.concatenate(seen), _SECOND_TREES, 0 * fold),
        told,
        known,
        round(float(np.average(right, weights=weight)), 4),
    )


def _with_surroundings(patches: PatchDescription, votes: Beliefs, told: Ints) -> Bytes:
    """The features, and the votes for the `told` classes at the patch and around it."""
    opinion = Opinion(votes, patches.hierarchy, int(votes.label.max()) + 1)
    columns = [patches.features]
    for label, value in (votes, *map(opinion.around, _LEVELS)):
        byte = (255 * np.sqrt(value.clip(0, 1))).astype(np.uint8)
        columns.append(((label[:, :, None] == told) * byte[:, :, None]).max(1))
    return np.hstack(columns)


def _votes(forest: Forest, fold: int, features: Bytes, classes: int) -> Beliefs:
    return forest_votes(forest.nodes, forest.roots[fold], features, classes)
