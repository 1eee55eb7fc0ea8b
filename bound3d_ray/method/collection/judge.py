"""Names the patches of one scene, round by round.

Each source of evidence proposes a few candidate classes for a patch and speaks for or against
each. The scorer weighs what they say, and the next round takes its verdict as more evidence.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints, as_type, kernel, precise
from bound3d_ray.method.backends.backend import Backend
from bound3d_ray.method.backends.claims import Claims
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.beliefs import Beliefs, class_totals, likeliest, no_beliefs
from bound3d_ray.method.collection.class_model import SceneModel
from bound3d_ray.method.collection.click_evidence import (
    ClickEvidence,
    Clicks,
    nearness,
    nearness_inputs,
)
from bound3d_ray.method.collection.click_paths import trace_clicks
from bound3d_ray.method.collection.features import PatchDescription, columns, describe_patches
from bound3d_ray.method.collection.guesses import Guesses
from bound3d_ray.method.collection.hierarchy import MEDIUM, SMALL, SURFACE
from bound3d_ray.method.collection.likeness import Likeness
from bound3d_ray.method.collection.model_evidence import ModelEvidence
from bound3d_ray.method.collection.opinions import Opinion
from bound3d_ray.method.collection.scorer import Evidence, Network, Scorer, shipped_scorer
from bound3d_ray.method.collection.verdict import Verdict, caution_for
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.settings import FillSettings
from bound3d_ray.threads import by_blocks, together

_BLOCK = 4096  # patches whose evidence is in memory at once
_LEAST_CHANCE, _LEAST_VOTE = 0.02, 0.12  # that make a class a candidate
_SHAPE = [
    *columns(None, "root of length", "root of width", "root of vertical spread", "lightness"),
    *columns(None, "root of colour spread", "root of depth inside the outline"),
    *columns(SURFACE, "foot", "top", "flatness"),
    *columns(SMALL, "foot", "top", "flatness"),
    *columns(MEDIUM, "top", "flatness"),
]


class Knowledge(NamedTuple):
    """What a scene is judged with, besides its clicks."""

    model: SceneModel | None = None
    patches: PatchDescription | None = None  # spares describing them again
    scorer: Scorer | None = None  # other than the shipped one


SCENE_ALONE = Knowledge()


class PatchJudge:
    def __init__(
        self,
        graph: Graph,
        boundaries: Boundaries,
        clicks: Clicks | None,
        settings: FillSettings,
        knowledge: Knowledge,
        backend: Backend,
    ) -> None:
        """Patches are judged on the CPU. Only `guesses` works with the `backend`'s arrays."""
        self._backend, self.patch_of = backend, backend.put(boundaries.patch_of)
        self._neighbours = backend.put(graph.neighbours)
        self.in_band = backend.put(np.isfinite(boundaries.distance))
        self._scorer, self._model = knowledge.scorer or shipped_scorer(), knowledge.model
        self._network: Network = "clicked" if clicks else "unclicked"
        patches, paths = together(
            lambda: knowledge.patches or describe_patches(graph, boundaries),
            lambda: clicks and trace_clicks(boundaries, clicks.sources),
        )
        self._patches: PatchDescription = patches
        self._area, self._settings, self._rounds = boundaries.area, settings, 0
        modelled = np.arange(self._model.trust.shape[1] if self._model else 0)
        allowed = clicks.sources.label if clicks else modelled
        self._classes = classes = max(int(allowed.max()) + 1, len(modelled))
        self._allowed = np.bincount(allowed, minlength=classes + 1) > 0  # one more for UNLABELLED
        self._clicks = clicks and ClickEvidence(
            boundaries, patches, clicks, paths, classes, settings.reach
        )
        self._of_patches = _table(_patch_inputs(boundaries, patches), len(self._area))
        self._caution = caution_for(
            int(self._allowed.sum()) if clicks else 0,
            self._clicks.density() if self._clicks else 0,
            self._model is not None,
            graph.noise,
            patches.has_colour,
        )
        self._usual_stray = 0.0
        self._likeness = Likeness(boundaries, patches, classes)
        self._last = self._opinion(no_beliefs(len(self._area)))
        # With clicks, the first round does without the model, and so gives a check on it.
        self._votes = ModelEvidence(
            None if clicks else self._model, patches, self._area, self._allowed
        )

    def advance(self, claims: Claims | None = None) -> Verdict:
        """In a scene with clicks, `claims` holds the cheapest classes to reach each patch."""
        if self._rounds == 1 and self._clicks and self._model:
            self._votes = ModelEvidence(self._model, self._patches, self._area, self._allowed)
        last, votes, clicks, is_later = self._last, self._votes, self._clicks, self._rounds > 0
        proposed = [_above(last.beliefs, _LEAST_CHANCE), _above(votes.opinion.beliefs, _LEAST_VOTE)]
        of_classes: list[Floats | float] = [is_later, self._rounds > 1, self._usual_stray]
        of_classes += votes.of_classes(last.beliefs)
        of_classes += self._likeness.portraits(last.beliefs)
        opinions = [last, votes.opinion]
        if clicks and claims:
            paths = nearness(claims, self._settings.reach)
            weight = paths.value**2
            shares = self._opinion(paths._replace(value=weight / (1 + weight.sum(1)[:, None])))
            opinions.append(shares)
            fresh = 1 if is_later else None  # the others have had their turn
            proposed += [paths.label[:, :fresh], clicks.nearness.label[:, :fresh]]
            proposed.append(clicks.in_patch.label)
            claimed = last.beliefs.value * self._area[:, None]
            of_classes += clicks.of_classes(
                class_totals(last.beliefs.label, claimed, self._classes)
            )
        else:
            proposed.append(votes.opinion.beliefs.label[:, :1])
        by_class = _table(of_classes, self._classes)
        ratios = self._likeness.log_ratios(last.beliefs) * (self._settings.likeness * is_later)

        def inputs(patch: Ints, label: Ints) -> Iterator[Floats]:
            yield self._of_patches.take(patch, 1)
            yield by_class.take(label, 1)
            yield from last.at_all_levels(patch, label)
            yield from last.in_vicinity(patch, label)
            yield self._likeness.of_candidates(ratios, patch, label)
            yield from votes.of_candidates(patch, label)
            if clicks:
                yield from nearness_inputs(paths, patch, label)
                yield from shares.at_all_levels(patch, label)
                yield from clicks.of_candidates(patch, label, (last, votes.opinion))

        for opinion in opinions:
            opinion.spread(to_vicinity=opinion is last)
        verdict = self._score(np.hstack(proposed), inputs)
        self._last, self._rounds = self._opinion(verdict.discounted()), self._rounds + 1
        self._usual_stray = float(np.average(verdict.stray, weights=self._area))
        return verdict

    def guesses(self, verdict: Verdict, label: Ints, chance: Floats) -> Guesses:
        """For nodes, each of which has a class of its patch's `verdict` with that `chance`."""
        put, dissent = self._backend.put, self._backend.dissent(label, self._neighbours)
        kept, power = put(1 - verdict.stray), put(verdict.powers(self._area, self._caution))

        confidence = self._scorer.node_confidence(self._network, chance, dissent, self.in_band)

        def standing(rows: slice) -> Floats:
            patch = self.patch_of[rows]
            return as_type((precise(confidence[rows]) * kept[patch]) ** power[patch], "float32")

        return Guesses(label, confidence, by_blocks(standing, label))

    def _score(self, proposed: Ints, inputs: Callable[[Ints, Ints], Iterable[Floats]]) -> Verdict:
        beliefs, stray = no_beliefs(len(proposed)), np.zeros(len(proposed), np.float32)

        def score_block(first: int) -> None:
            patch, label = _candidates(proposed[first : first + _BLOCK], self._allowed, first)
            evidence = Evidence(patch, label, np.vstack([*inputs(patch, label)], dtype=np.float32))
            chance, strayed = self._scorer.chances(self._network, evidence)
            likeliest(patch, label, chance, beliefs)
            is_best = beliefs.label[patch, 0] == label
            stray[patch[is_best]] = strayed[is_best]

        together(*(partial(score_block, first) for first in range(0, len(proposed), _BLOCK)))
        return Verdict(beliefs, stray)

    def _opinion(self, beliefs: Beliefs) -> Opinion:
        return Opinion(beliefs, self._patches.hierarchy, self._classes)


def _patch_inputs(boundaries: Boundaries, patches: PatchDescription) -> Iterator[Floats | float]:
    area, upward = boundaries.area, boundaries.normal[:, 2]
    yield from (np.log(size.clip(max=30)) for size in (area, *patches.hierarchy.region_area))
    yield from (boundaries.structure, upward, np.abs(upward), patches.height.clip(0, 3))
    yield from patches.features.T[_SHAPE] / np.float32(255)
    yield patches.has_colour
    yield np.log(np.clip(len(area) / area.sum(), 10, 300))  # a rough scan has more patches


def _table(rows: Iterable[Floats | float], width: int) -> Floats:
    return np.array([np.broadcast_to(row, width) for row in rows], np.float32)


def _above(beliefs: Beliefs, least: float) -> Ints:
    return np.where(beliefs.value > least, beliefs.label, UNLABELLED)


@kernel
def _candidates(proposed: Ints, allowed: Bools, first: int) -> tuple[Ints, Ints]:
    """Each row's distinct classes among the `allowed`: their patches, and the classes."""
    patch, label = np.empty(proposed.size, np.int32), np.empty(proposed.size, np.int32)
    last_row, count = np.full(len(allowed), -1), 0
    for row in range(len(proposed)):
        for slot in range(proposed.shape[1]):
            proposal = proposed[row, slot]
            patch[count], label[count] = first + row, proposal
            count += allowed[proposal] & (last_row[proposal] != row)
            last_row[proposal] = row
    return patch[:count], label[:count]
