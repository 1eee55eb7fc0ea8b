"""Names the patches of one scene, round by round.

Each source of evidence proposes a few candidate classes for a patch and speaks for or against
each. The scorer weighs what they say, and the next round takes its verdict as more evidence.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, kernel
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.beliefs import (
    Beliefs,
    Groups,
    class_totals,
    group_beliefs,
    look_up,
    no_beliefs,
)
from bound3d_ray.method.collection.class_model import SceneModel
from bound3d_ray.method.collection.click_evidence import ClickEvidence, Clicks
from bound3d_ray.method.collection.features import PatchDescription, describe_patches
from bound3d_ray.method.collection.likeness import TraitRatios, scene_votes
from bound3d_ray.method.collection.scorer import Evidence, Scorer, shipped_scorer
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.settings import Settings

_BLOCK = 8192  # patches whose evidence is in memory at once
_LEAST_VOTE = 0.15  # that makes a class a candidate


class Knowledge(NamedTuple):
    """What a scene is judged with, besides its clicks."""

    model: SceneModel | None = None
    patches: PatchDescription | None = None  # spares describing them again
    scorer: Scorer | None = None  # other than the shipped one


SCENE_ALONE = Knowledge()


class _Opinion:
    """One source's beliefs about the patches, and their means over regions and neighbours."""

    def __init__(self, beliefs: Beliefs, patches: PatchDescription, classes: int) -> None:
        self.beliefs, self._hierarchy, self._classes = beliefs, patches.hierarchy, classes

    @cached_property
    def _of_groups(self) -> Beliefs:
        return group_beliefs(self.beliefs, self._hierarchy.groups, self._classes)

    def inputs(self, patch: Ints, label: Ints, levels: Iterable[int]) -> Iterator[Floats]:
        yield from map(np.sqrt, look_up(self.beliefs, patch, label))
        for level in levels:
            yield np.sqrt(
                look_up(self._of_groups, self._hierarchy.group_of[level][patch], label)[0]
            )


class PatchJudge:
    def __init__(
        self,
        graph: Graph,
        boundaries: Boundaries,
        clicks: Clicks | None,
        settings: Settings,
        knowledge: Knowledge,
    ) -> None:
        self.scorer, self._model = knowledge.scorer or shipped_scorer(), knowledge.model
        self._patches = knowledge.patches or describe_patches(graph, boundaries)
        self._boundaries, self._settings, self._rounds = boundaries, settings, 0
        self._clicks = clicks and ClickEvidence(boundaries, self._patches, clicks)
        self._classes = max(
            self._clicks.classes if self._clicks else 0,
            len(self._model.recall) if self._model else 0,
        )
        self._allowed = np.zeros(self._classes + 1, np.bool_)  # the last is for empty slots
        self._allowed[clicks.label if clicks else slice(-1)] = True
        self._nothing = self._opinion(no_beliefs(len(boundaries.area)))
        self._last = self._collection = self._nothing
        self._unnamed = np.zeros(len(boundaries.area), np.float32)

    def _opinion(self, beliefs: Beliefs) -> _Opinion:
        return _Opinion(beliefs, self._patches, self._classes)

    def advance(self, paths: Beliefs | None) -> Beliefs:
        """Each patch's likeliest classes with their chances, best first.

        `paths` holds the cheapest classes to reach each patch from the clicks, with 1 / their cost.
        A scene with clicks has its first round without the class model.
        """
        area, classes, last = self._boundaries.area, self._classes, self._last
        if self._model and self._rounds == (self._clicks is not None):
            votes, self._unnamed = self._model.votes(self._patches.features)
            self._collection = self._opinion(votes)
        own = self._nothing
        if self._rounds:
            own = self._opinion(
                scene_votes(
                    self._patches, area, last.beliefs, classes, self._settings.seed + self._rounds
                )
            )
        ratios = TraitRatios(self._patches.features, area, last.beliefs, classes)
        proposals = [
            np.where(
                source.beliefs.value[:, :count] > _LEAST_VOTE, source.beliefs.label[:, :count], -1
            )
            for source, count in ((last, 2), (self._collection, 2 if paths else 4), (own, 1))
        ]
        if paths:
            weight = paths.value**2
            shares = self._opinion(
                Beliefs(paths.label, weight / (1 + weight.sum(1, keepdims=True)))
            )
            proposals.append(paths.label)
        proposed = np.hstack(proposals)
        claimed = class_totals(last.beliefs.label, last.beliefs.value * area[:, None], classes)
        trust = self._trust(claimed)
        likeness = self._settings.fill.likeness

        def inputs(patch: Ints, label: Ints) -> Iterator[Floats | float]:
            if paths and self._clicks:
                yield from (np.log(v + 0.05) for v in look_up(paths, patch, label))
                yield from shares.inputs(patch, label, range(5))
                yield from self._clicks.inputs(patch, label)
                per_click = claimed[: self._clicks.classes] / self._clicks.count.clip(1)
                yield np.log(per_click + 0.01)[label] * (self._rounds > 0)
            yield from self._patch_inputs(patch)
            yield self._rounds > 0
            yield self._rounds > 1
            yield from last.inputs(patch, label, range(5))
            yield from (likeness * v for v in own.inputs(patch, label, (0, 2, 4)))
            yield from (likeness * (self._rounds > 0) * v for v in ratios.of(patch, label))
            yield from self._collection.inputs(patch, label, range(5))
            yield self._unnamed[patch]
            yield from (column[label] for column in trust)

        blocks = []
        for first in range(0, len(area), _BLOCK):
            start, patch, label = _candidates(
                proposed[first : first + _BLOCK], self._allowed, first
            )
            columns = list(inputs(patch, label))
            table = np.empty((len(columns), len(patch)), np.float32)
            for row, column in zip(table, columns, strict=True):
                row[:] = column
            chance = self.scorer.chances(
                "clicked" if paths else "unclicked", Evidence(patch, label, table)
            )
            each = Groups(start, np.arange(len(patch), dtype=np.int32), np.ones_like(chance))
            blocks.append(
                group_beliefs(Beliefs(label[:, None].copy(), chance[:, None].copy()), each, classes)
            )
        self._last = self._opinion(Beliefs(*map(np.concatenate, zip(*blocks, strict=True))))
        self._rounds += 1
        return self._last.beliefs

    def _patch_inputs(self, patch: Ints) -> Iterator[Floats | float]:
        found, patches = self._boundaries, self._patches
        for area in (found.area, *patches.hierarchy.region_area):
            yield np.log(area[patch].clip(max=30))
        yield found.structure[patch]
        yield found.normal[patch, 2]
        yield np.abs(found.normal[patch, 2])
        yield patches.height[patch].clip(0, 3)
        yield patches.has_colour
        yield np.log(np.clip(len(found.area) / found.area.sum(), 10, 150))

    def _trust(self, claimed: Floats) -> Floats:
        """(8, classes): how well the class model does in the collection, and in this scene."""
        trust, model = np.zeros((8, self._classes), np.float32), self._model
        if model and self._collection is not self._nothing:
            area, votes, classes = self._boundaries.area, self._collection.beliefs, self._classes
            label, chance = (np.ascontiguousarray(part[:, 0]) for part in self._last.beliefs)
            rows, weight = np.arange(len(area), dtype=np.int32), np.sqrt(area) * chance**2
            agreed = class_totals(label, look_up(votes, rows, label)[0] * weight, classes)
            trust[0, : len(model.recall)], trust[1, : len(model.recall)] = (
                model.recall,
                model.precision,
            )
            trust[2], trust[3] = model.accuracy, np.log(1 + min(model.scenes, 20))
            trust[4] = agreed / (class_totals(label, weight, classes) + 0.1)
            trust[5] = agreed / (
                class_totals(votes.label, votes.value * weight[:, None], classes) + 0.1
            )
            trust[6] = agreed.sum() / (weight.sum() + 0.1)
            trust[7] = (votes.value[:, 0] * np.sqrt(area)).sum() / np.sqrt(area).sum()
        return trust


@kernel
def _candidates(proposed: Ints, allowed: Ints, first: int) -> tuple[Ints, Ints, Ints]:
    """Each row's distinct classes: where they start, their patch, and the classes."""
    start, count = np.zeros(len(proposed) + 1, np.int32), 0
    patch, label = np.empty(proposed.size, np.int32), np.empty(proposed.size, np.int32)
    for row in range(len(proposed)):
        for slot in range(proposed.shape[1]):
            is_new = allowed[proposed[row, slot]]
            for earlier in range(slot):
                is_new &= proposed[row, earlier] != proposed[row, slot]
            patch[count], label[count] = first + row, proposed[row, slot]
            count += is_new
        start[row + 1] = count
    return start, patch[:count], label[:count]
