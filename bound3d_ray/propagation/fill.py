"""The fill across rounds: from clicks and rays to a class and a confidence for each node."""

import numpy as np

from bound3d_ray.arrays import Floats, Ints, kernel
from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.geometry.graph import CLOSE_NEIGHBOURS, Graph
from bound3d_ray.propagation.claims import Claims, Sources, no_claims, shares
from bound3d_ray.propagation.clicks import ClickSources, SharedPatches
from bound3d_ray.propagation.likeness import Likeness
from bound3d_ray.propagation.race import both_ways, race
from bound3d_ray.scene import UNLABELLED

_DISSENT_WEIGHT = 0.15  # confidence lost by a node whose close neighbours all have another class
_RAY_DISCOUNT = 3  # most times by which rays lower the cost that the clicks alone gave a patch
_CLEAR_LEAD = 4  # times the leader's cost that its nearest rival pays


class SurfaceFill:
    def __init__(
        self,
        graph: Graph,
        boundaries: Boundaries,
        clicks: ClickSources,
        reach: float,
        likeness_weight: float,
    ) -> None:
        patches = len(boundaries.area)
        self._neighbours, self._patch_of = graph.neighbours, boundaries.patch_of
        self._reach, self._likeness_weight = reach, likeness_weight
        self._routes = both_ways(boundaries.first, boundaries.second, boundaries.cost, patches)
        self._claims = no_claims(patches)
        race(self._routes, clicks.patches, self._claims)
        self._least_cost = self._claims.cost[:, 0] // _RAY_DISCOUNT
        self._shared = SharedPatches(graph.coord, boundaries.patch_of, clicks.nodes)
        self._likeness, self._prior = Likeness(boundaries), _prior_odds(boundaries)[:, None]
        self._last_round: tuple[Ints, Floats] | None = None

    def advance(self, by_ray: Claims) -> tuple[Ints, Floats]:
        """Each node's best class, trusted or not, and its confidence."""
        race(self._routes, self._uncontested(by_ray), self._claims)
        claimed = self._claims.label
        likeness = self._likeness.ratios(*self._last_round, claimed) if self._last_round else 1.0
        share = shares(self._claims, self._reach, self._prior * likeness**self._likeness_weight)
        self._last_round = claimed.copy(), share
        best = np.arange(len(share)), share.argmax(1)
        label, confidence = claimed[best][self._patch_of], share[best][self._patch_of]
        self._shared.divide(claimed, share, label, confidence)
        return label, confidence * (1 - _DISSENT_WEIGHT * _dissent(label, self._neighbours))

    def seed(self, seeds: Sources) -> None:
        """Fills from nodes whose class comes from outside the race, so they may contest a lead."""
        race(self._routes, seeds._replace(place=self._patch_of[seeds.place]), self._claims)

    def candidates(self) -> tuple[Ints, Floats]:
        """The classes (M, SLOTS) that reached each node, and their shares at the last advance."""
        assert self._last_round
        claimed, share = self._last_round
        return claimed[self._patch_of], share[self._patch_of]

    def _uncontested(self, by_ray: Claims) -> Sources:
        """Rays cross faint borders for nothing, so they may extend a clear lead but not win one."""
        hit = np.flatnonzero(by_ray.label[:, 0] != UNLABELLED)
        patch, label = self._patch_of[hit], by_ray.label[hit, 0]
        leader, cost = self._claims.label[:, 0], self._claims.cost
        clear = (cost[:, 1] > _CLEAR_LEAD * cost[:, 0])[patch] & (leader[patch] == label)
        arrival = np.maximum(by_ray.cost[hit, 0], self._least_cost[patch])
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
