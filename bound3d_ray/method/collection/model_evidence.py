"""What the class model says about a scene's patches, and how far to believe it."""

from collections.abc import Iterator

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.method.collection.beliefs import Beliefs, class_totals, look_up, no_beliefs
from bound3d_ray.method.collection.class_model import SceneModel
from bound3d_ray.method.collection.features import PatchDescription
from bound3d_ray.method.collection.hierarchy import MEDIUM
from bound3d_ray.method.collection.opinions import Opinion

_DOUBT = 0.1  # metres' worth of disagreement that each share starts with


class ModelEvidence:
    """Without a model, all of it is zero."""

    def __init__(
        self, model: SceneModel | None, patches: PatchDescription, area: Floats, allowed: Bools
    ) -> None:
        """`allowed` marks the classes that the scene may get, and ends with UNLABELLED."""
        self._side, self._classes = np.sqrt(area), len(allowed) - 1
        self._trust = np.zeros((5, self._classes), np.float32)
        # The votes for what nobody clicked in any scene, and for what nobody clicked in this one.
        self._others = np.zeros((2, 2, len(area)), np.float32)
        votes = no_beliefs(len(area))
        if model:
            (label, value), unnamed = model.votes(patches.features)
            votes = Beliefs(label, value * allowed[label])
            region, region_area = patches.hierarchy.group_of, patches.hierarchy.region_area
            for row, share in zip(
                self._others, (unnamed, (value - votes.value).sum(1)), strict=True
            ):
                in_region = np.bincount(region[MEDIUM], share * area)[region[MEDIUM]]
                row[:] = share, in_region / region_area[MEDIUM]
            self._trust[:3, : model.trust.shape[1]] = model.trust
            self._trust[3], self._trust[4] = model.accuracy, np.log(1 + min(model.scenes, 20))
        self.opinion = Opinion(votes, patches.hierarchy, self._classes)

    def of_classes(self, last: Beliefs) -> Iterator[Floats | float]:
        """The trust from the collection's clicks, and the agreement with the `last` round."""
        yield from self._trust
        votes, classes, label = self.opinion.beliefs, self._classes, last.label[:, 0].copy()
        weight = self._side * last.value[:, 0] ** 2
        share = look_up(votes, np.arange(len(label), dtype=np.int32), label)[0]
        agreed = class_totals(label, share * weight, classes)
        yield agreed / (class_totals(label, weight, classes) + _DOUBT)
        yield agreed / (class_totals(votes.label, votes.value * weight[:, None], classes) + _DOUBT)
        yield agreed.sum() / (weight.sum() + _DOUBT)
        for share in (votes.value.max(1), self._others[1, 0]):
            yield np.average(share, weights=self._side)

    def of_candidates(self, patch: Ints, label: Ints) -> Iterator[Floats]:
        yield from self.opinion.at_all_levels(patch, label)
        yield from self._others.take(patch, 2)
        # A small network finds products hard. A rival's votes mean little against a rare class.
        recall, precision, familiarity = self._trust[:3].take(label, 1)
        share, rival = self.opinion.at(patch, label)
        yield from (share * precision, rival * recall, rival * familiarity)
