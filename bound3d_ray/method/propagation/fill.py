"""The fill across rounds: from clicks and rays to a class and a confidence for each node."""

from functools import partial

import numpy as np

from bound3d_ray.arrays import Floats, Ints, library
from bound3d_ray.method.backends.backend import Backend
from bound3d_ray.method.backends.claims import Claims, Sources, no_claims, whole_costs
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.click_evidence import Clicks
from bound3d_ray.method.collection.guesses import Guesses
from bound3d_ray.method.collection.judge import Knowledge, PatchJudge
from bound3d_ray.method.collection.verdict import Verdict
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.propagation.clicks import ClickSources
from bound3d_ray.method.propagation.shared_patches import SharedPatches
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.settings import FillSettings
from bound3d_ray.threads import together

_RAY_DISCOUNT = 3  # most times by which rays lower the cost that the clicks alone gave a patch
_CLEAR_LEAD = 4  # times the leader's cost that its nearest rival pays


class SurfaceFill:
    def __init__(
        self,
        graph: Graph,
        boundaries: Boundaries,
        clicks: ClickSources,
        settings: FillSettings,
        knowledge: Knowledge,
        backend: Backend,
    ) -> None:
        put, self._backend = backend.put, backend
        area = put(boundaries.area)
        first, second, edge_cost = map(
            put, (boundaries.first, boundaries.second, whole_costs(boundaries.cost))
        )
        self._dijkstra = partial(
            backend.dijkstra, backend.routes(first, second, edge_cost, len(area))
        )
        self._claims = no_claims(area)
        nodes, label, cost = clicks.nodes
        in_patches = Sources(boundaries.patch_of[nodes], label.astype(np.int32), cost)
        placed = Clicks(in_patches, graph.coord[nodes])
        self._judge, _, self._shared = together(
            partial(PatchJudge, graph, boundaries, placed, settings, knowledge, backend),
            partial(self._dijkstra, Sources(*map(put, clicks.patches)), self._claims),
            partial(SharedPatches, graph, boundaries, clicks.nodes, backend),
        )
        self._least_cost = self._claims.cost[:, 0] // _RAY_DISCOUNT
        self._patch_of = self._judge.patch_of
        self._verdict: Verdict | None = None

    def advance(self, by_ray: Claims) -> Guesses:
        self._dijkstra(self._uncontested(by_ray), self._claims)
        put, get = self._backend.put, self._backend.get
        self._verdict = verdict = self._judge.advance(Claims(*map(get, self._claims)))
        claimed, share = map(put, verdict.beliefs)
        label, chance = claimed[:, 0][self._patch_of], share[:, 0][self._patch_of]
        self._shared.divide(claimed, share, label, chance)
        return self._judge.guesses(verdict, label, chance)

    def seed(self, seeds: Sources) -> None:
        """Fills from nodes whose class the search did not find, so they may contest a lead."""
        self._dijkstra(seeds._replace(place=self._patch_of[seeds.place]), self._claims)

    def candidates(self) -> tuple[Ints, Floats]:
        """Each node's likeliest classes (M, WIDTH), and their chances at the last advance."""
        assert self._verdict
        claimed, share = map(self._backend.put, self._verdict.discounted())
        return claimed[self._patch_of], share[self._patch_of]

    def strays(self) -> Floats:
        """Each node's chance, at the last advance, of being what annotators leave out."""
        assert self._verdict
        return self._backend.put(self._verdict.stray)[self._patch_of]

    def _uncontested(self, by_ray: Claims) -> Sources:
        """Rays cross faint borders for nothing, so they may extend a clear lead but not win one."""
        xp = library(by_ray.label)
        hit = xp.where(by_ray.label[:, 0] != UNLABELLED)[0]
        patch, label = self._patch_of[hit], by_ray.label[hit, 0]
        leader, cost = self._claims.label[:, 0], self._claims.cost
        clear = (cost[:, 1] > _CLEAR_LEAD * cost[:, 0])[patch] & (leader[patch] == label)
        arrival = xp.maximum(by_ray.cost[hit, 0], self._least_cost[patch])
        return Sources(patch[clear], label[clear], arrival[clear])
