"""The fill across rounds: from clicks and rays to a class and a confidence for each node."""

from functools import partial

from bound3d_ray.arrays import Floats, Ints, copied, library, precise
from bound3d_ray.method.backends.backend import Backend
from bound3d_ray.method.backends.claims import Claims, Sources, no_claims, shares, whole_costs
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.propagation.clicks import ClickSources
from bound3d_ray.method.propagation.likeness import Likeness
from bound3d_ray.method.propagation.shared_patches import SharedPatches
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
        backend: Backend,
    ) -> None:
        put, self._backend = backend.put, backend
        self._neighbours, self._patch_of = put(graph.neighbours), put(boundaries.patch_of)
        self._reach, self._likeness_weight = reach, likeness_weight
        area, structure = put(boundaries.area), put(boundaries.structure)
        first, second, edge_cost = map(
            put, (boundaries.first, boundaries.second, whole_costs(boundaries.cost))
        )
        self._dijkstra = partial(
            backend.dijkstra, backend.routes(first, second, edge_cost, len(area))
        )
        self._claims = no_claims(area)
        self._dijkstra(Sources(*map(put, clicks.patches)), self._claims)
        self._least_cost = self._claims.cost[:, 0] // _RAY_DISCOUNT
        self._shared = SharedPatches(graph.coord, boundaries.patch_of, clicks.nodes, backend)
        self._likeness = Likeness(area, put(boundaries.colour), put(boundaries.centre), structure)
        self._prior = _prior_odds(area, put(boundaries.surface_area), structure)[:, None]
        self._last_round: tuple[Ints, Floats] | None = None

    def advance(self, by_ray: Claims) -> tuple[Ints, Floats]:
        """Each node's best class, trusted or not, and its confidence."""
        self._dijkstra(self._uncontested(by_ray), self._claims)
        claimed = copied(self._claims.label)
        likeness = self._likeness.ratios(*self._last_round, claimed) if self._last_round else 1.0
        share = shares(self._claims, self._reach, self._prior * likeness**self._likeness_weight)
        self._last_round = claimed, share
        best = library(share).arange(len(share), device=share.device), share.argmax(1)
        label, confidence = claimed[best][self._patch_of], share[best][self._patch_of]
        self._shared.divide(claimed, share, label, confidence)
        dissent = self._backend.dissent(label, self._neighbours)
        return label, confidence * (1 - _DISSENT_WEIGHT * dissent)

    def seed(self, seeds: Sources) -> None:
        """Fills from nodes whose class comes from outside the race, so they may contest a lead."""
        self._dijkstra(seeds._replace(place=self._patch_of[seeds.place]), self._claims)

    def candidates(self) -> tuple[Ints, Floats]:
        """The classes (M, SLOTS) that reached each node, and their shares at the last advance."""
        assert self._last_round
        claimed, share = self._last_round
        return claimed[self._patch_of], share[self._patch_of]

    def _uncontested(self, by_ray: Claims) -> Sources:
        """Rays cross faint borders for nothing, so they may extend a clear lead but not win one."""
        xp = library(by_ray.label)
        hit = xp.where(by_ray.label[:, 0] != UNLABELLED)[0]
        patch, label = self._patch_of[hit], by_ray.label[hit, 0]
        leader, cost = self._claims.label[:, 0], self._claims.cost
        clear = (cost[:, 1] > _CLEAR_LEAD * cost[:, 0])[patch] & (leader[patch] == label)
        arrival = xp.maximum(by_ray.cost[hit, 0], self._least_cost[patch])
        return Sources(patch[clear], label[clear], arrival[clear])


def _prior_odds(area: Floats, surface_area: Floats, structure: Floats) -> Floats:
    """Low for large surfaces: had they a class, they would likely hold a click of their own."""
    size = (precise(area) / 0.01) ** 0.24 / precise(surface_area) ** 0.3
    return size * library(area).exp(-1.5 * precise(structure))
