"""How much each patch resembles what a class has labelled so far in this scene."""

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints
from bound3d_ray.method.collection.beliefs import Beliefs, no_beliefs
from bound3d_ray.method.collection.examples import balanced
from bound3d_ray.method.collection.features import SHAPE, PatchDescription
from bound3d_ray.method.collection.forest import fit_forest, forest_votes

_TREES, _DRAWS = 12, 600
_SURE = 0.5

_NAMES = list(SHAPE)
_TRAITS = [
    *map(_NAMES.index, ("lightness", "green to red", "blue to yellow", "height", "upward")),
    len(SHAPE) + _NAMES.index("log area"),
]
TRAITS = len(_TRAITS)
_BINS = 64


def scene_votes(
    patches: PatchDescription, area: Floats, beliefs: Beliefs, classes: int, seed: int
) -> Beliefs:
    """A small forest's, fitted on the scene's own sure patches. None is judged by its own region."""
    label, chance = beliefs.label[:, 0], beliefs.value[:, 0]
    fold, sure = patches.hierarchy.group_of[1] & 1, np.flatnonzero(chance > _SURE)
    votes = no_beliefs(len(area))
    if not 0 < fold[sure].sum() < len(sure):
        return votes
    weight = balanced(label[sure], np.sqrt(area[sure]) * chance[sure] ** 4)
    forest = fit_forest(
        patches.features[sure], label[sure], weight, fold[sure], _TREES, _DRAWS, seed
    )
    for number, roots in enumerate(forest.roots):
        rows = np.flatnonzero(fold == number)
        votes.label[rows], votes.value[rows] = forest_votes(
            forest.nodes, roots, patches.features[rows], classes
        )
    return votes


class TraitRatios:
    """For each trait: the log of its density in a class over its density in the scene."""

    def __init__(self, features: Bytes, area: Floats, beliefs: Beliefs, classes: int) -> None:
        self._bins = np.ascontiguousarray(features[:, _TRAITS].T // (256 // _BINS))
        size = area**0.75
        weight, row = size * beliefs.value[:, 0] ** 2, beliefs.label[:, 0].clip(0) * _BINS
        counts = np.array(
            [
                np.append(
                    np.bincount(row + bins, weight, classes * _BINS), np.bincount(bins, size, _BINS)
                )
                for bins in self._bins
            ]
        ).reshape(TRAITS, classes + 1, _BINS)
        for _ in range(5):
            padded = np.concatenate([counts[..., :1], counts, counts[..., -1:]], 2)
            counts = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
        density = counts / (counts.sum(2, keepdims=True) + 1e-9)
        ratio = density[:, :-1] / (density[:, -1:] + 1e-9)
        self._table = np.log(ratio + 0.05).astype(np.float32).reshape(TRAITS, -1)

    def of(self, patch: Ints, label: Ints) -> list[Floats]:
        return [
            table[label * _BINS + bins[patch]]
            for table, bins in zip(self._table, self._bins, strict=True)
        ]
