"""The boundary-constrained pseudo-label generator (BPLG): rays, fill, thresholds, new seeds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, kernel
from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.geometry.graph import CLOSE_NEIGHBOURS, Graph
from bound3d_ray.propagation.claims import Sources, cost_of_confidence, no_claims, shares
from bound3d_ray.propagation.clicks import SharedPatches, click_sources
from bound3d_ray.propagation.fill import both_ways, fill
from bound3d_ray.propagation.likeness import Likeness
from bound3d_ray.propagation.rays import RayCaster
from bound3d_ray.propagation.regions import arrival_rate, new_seeds, trusted
from bound3d_ray.scene import UNLABELLED, Labels, Origin
from bound3d_ray.settings import Settings

# With few classes clicked, most objects have no click to defend them, so labels reach less far.
_CLASSES_FOR_FULL_REACH = 5
_DISSENT_WEIGHT = 0.15  # confidence lost by a node whose close neighbours all have another class
_RAY_DISCOUNT = 3  # most times by which rays lower the cost that the clicks alone gave a patch
_CLEAR_LEAD = 4  # times the leader's cost that its nearest rival pays


class _Guess(NamedTuple):
    label: Ints  # (M,) the best class, trusted or not
    confidence: Floats


def propagate(
    graph: Graph,
    boundaries: Boundaries,
    points: Ints,
    labels: Ints,
    settings: Settings,
    another_round: Callable[[Sequence[float]], bool],
) -> Labels:
    """Spreads the classes `labels` from the input's rows `points`, while `another_round` allows."""
    spread = _Spread(graph, boundaries, points, labels, settings)
    in_band = np.isfinite(boundaries.distance)
    seeds, all_seeds = spread.clicks, spread.clicks.place
    kept = np.full(len(in_band), UNLABELLED, np.int32)
    since = np.zeros(len(in_band), np.uint8)
    rates: list[float] = []
    while True:
        guess = spread.advance(seeds)
        now = np.where(trusted(guess.confidence, in_band, settings.rounds), guess.label, UNLABELLED)
        rates.append(arrival_rate(now != UNLABELLED, in_band))
        since[now != kept], kept = len(rates), now
        if not another_round(rates):
            break
        nodes = new_seeds(graph.coord, guess.confidence, in_band, all_seeds, settings.rounds)
        cost = cost_of_confidence(guess.confidence[nodes], spread.reach)
        seeds, all_seeds = (
            Sources(nodes, guess.label[nodes], cost),
            np.concatenate([all_seeds, nodes]),
        )

    origin = np.where(spread.by_ray.label[:, 0] == kept, Origin.RAY, Origin.FILL).astype(np.uint8)
    origin[kept == UNLABELLED], since[kept == UNLABELLED] = Origin.NONE, 0
    result = Labels(
        graph.at_points(kept, UNLABELLED),
        graph.at_points(guess.confidence, 0),
        graph.at_points(origin, Origin.NONE),
        graph.at_points(since, 0),
        graph.at_points(boundaries.distance, np.nan),
        rates,
    )
    return _with_clicks(result, points, labels)


def clicks_alone(graph: Graph, boundaries: Boundaries, points: Ints, labels: Ints) -> Labels:
    """Full supervision: the clicks are the labels, and what lies between them stays open."""
    count = len(graph.points)
    nothing = Labels(
        np.full(count, UNLABELLED, np.int32),
        np.zeros(count, np.float32),
        np.full(count, Origin.NONE, np.uint8),
        np.zeros(count, np.uint8),
        graph.at_points(boundaries.distance, np.nan),
        [],
    )
    return _with_clicks(nothing, points, labels)


def _with_clicks(result: Labels, points: Ints, labels: Ints) -> Labels:
    result.label[points], result.confidence[points] = labels, 1
    result.origin[points], result.round[points] = Origin.CLICK, 0
    return result


class _Spread:
    """A scene's claims, which only ever get cheaper as seeds are added."""

    def __init__(
        self, graph: Graph, boundaries: Boundaries, points: Ints, labels: Ints, settings: Settings
    ) -> None:
        classes, patches = len(np.unique(labels)), len(boundaries.area)
        self.reach = settings.fill.reach * min(classes / _CLASSES_FOR_FULL_REACH, 1) ** 0.7
        self.clicks, clicked_patches = click_sources(graph, boundaries, points, labels)
        self.by_ray = no_claims(len(graph.coord))
        self._rays = RayCaster(
            graph, boundaries.on_boundary, boundaries.blocked, settings.rays, settings.seed
        )
        self._settings, self._neighbours = settings.fill, graph.neighbours
        if settings.fill.enabled:
            self._patch_of = boundaries.patch_of
            self._routes = both_ways(boundaries.first, boundaries.second, boundaries.cost, patches)
            self._by_fill = no_claims(patches)
            fill(self._routes, clicked_patches, self._by_fill)
            self._least_cost = self._by_fill.cost[:, 0] // _RAY_DISCOUNT
            self._shared = SharedPatches(graph.coord, boundaries.patch_of, self.clicks)
            self._likeness = Likeness(boundaries)
            self._prior = _prior_odds(boundaries)[:, None]
            self._last: tuple[Ints, Floats] | None = None

    def advance(self, seeds: Sources) -> _Guess:
        self._rays.cast(seeds, self.by_ray)
        if not self._settings.enabled:
            return _Guess(self.by_ray.label[:, 0], shares(self.by_ray, self.reach)[:, 0])
        fill(self._routes, self._uncontested_harvest(), self._by_fill)
        claimed = self._by_fill.label
        likeness = self._likeness.ratios(*self._last, claimed) if self._last else 1.0
        share = shares(self._by_fill, self.reach, self._prior * likeness**self._settings.likeness)
        self._last = claimed.copy(), share
        best = np.arange(len(share)), share.argmax(1)
        label, confidence = claimed[best][self._patch_of], share[best][self._patch_of]
        self._shared.divide(claimed, share, label, confidence)
        return _Guess(label, confidence * (1 - _DISSENT_WEIGHT * _dissent(label, self._neighbours)))

    def _uncontested_harvest(self) -> Sources:
        """Rays cross faint borders for nothing, so they may extend a clear lead but not win one."""
        hit = np.flatnonzero(self.by_ray.label[:, 0] != UNLABELLED)
        patch, label = self._patch_of[hit], self.by_ray.label[hit, 0]
        leader, cost = self._by_fill.label[:, 0], self._by_fill.cost
        clear = (cost[:, 1] > _CLEAR_LEAD * cost[:, 0])[patch] & (leader[patch] == label)
        arrival = np.maximum(self.by_ray.cost[hit, 0], self._least_cost[patch])
        return Sources(patch[clear], label[clear], arrival[clear])


def _prior_odds(boundaries: Boundaries) -> Floats:
    """Low for large surfaces: had they a class, they would likely hold a click of their own."""
    size = (boundaries.area / 0.01) ** 0.24 / boundaries.surface_area**0.3
    return size * np.exp(-1.5 * boundaries.structure)


@kernel
def _dissent(label: Ints, neighbours: Ints) -> Floats:
    """The share of each node's close neighbours that have another class."""
    share = np.empty(len(label), np.float32)
    for i in range(len(label)):
        others = 0
        for slot in range(CLOSE_NEIGHBOURS):
            others += label[neighbours[i, slot]] != label[i]
        share[i] = others / CLOSE_NEIGHBOURS
    return share
