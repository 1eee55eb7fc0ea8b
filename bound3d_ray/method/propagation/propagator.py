"""The rays and the fill of one scene, which each round carries further."""

import numpy as np

from bound3d_ray.arrays import Floats, Ints, copied, filled, library
from bound3d_ray.method.backends.backend import CPU, Backend
from bound3d_ray.method.backends.claims import Sources, cost_of_confidence, no_claims, shares
from bound3d_ray.method.backends.cpu.rays import Terrain
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.guesses import Guesses
from bound3d_ray.method.collection.judge import SCENE_ALONE, Knowledge
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.propagation.clicks import click_sources
from bound3d_ray.method.propagation.fill import SurfaceFill
from bound3d_ray.method.propagation.regions import seed_candidates
from bound3d_ray.scene import UNLABELLED, Origin
from bound3d_ray.settings import RoundSettings, Settings

# With few classes clicked, most objects have no click to defend them, so labels reach less far.
_CLASSES_FOR_FULL_REACH = 5


class Propagator:
    def __init__(
        self,
        graph: Graph,
        boundaries: Boundaries,
        points: Ints,
        labels: Ints,
        settings: Settings,
        backend: Backend = CPU,
        knowledge: Knowledge = SCENE_ALONE,
    ) -> None:
        """Takes NumPy arrays. From then on, all that goes in or out is the backend's."""
        variety = min(len(np.unique(labels)) / _CLASSES_FOR_FULL_REACH, 1)
        self._reach = settings.fill.reach * variety**0.5
        clicks = click_sources(graph, boundaries, points, labels)
        ground = (
            graph.coord,
            graph.neighbours,
            graph.spacing,
            boundaries.on_boundary,
            boundaries.blocked,
        )
        terrain = Terrain(*map(backend.put, ground))
        self.clicks = Sources(*map(backend.put, clicks.nodes))
        self.in_band = library(terrain.coord).isfinite(backend.put(boundaries.distance))
        self._backend, self._coord, self._by_ray = backend, terrain.coord, no_claims(terrain.coord)
        self._cast, self._seeded = (
            backend.rays(terrain, settings.rays, settings.seed),
            self.clicks.place,
        )
        self._fill = None
        if settings.fill.enabled:
            self._fill = SurfaceFill(graph, boundaries, clicks, settings.fill, knowledge, backend)

    def new_seeds(self, confidence: Floats, settings: RoundSettings) -> Ints:
        """Confident core nodes, spaced apart from each other and from all earlier seeds."""
        sure = seed_candidates(confidence, self.in_band, settings)
        nodes = self._backend.spaced_apart(
            self._coord, confidence, sure, self._seeded, settings.seed_spacing
        )
        self._seeded = library(nodes).concatenate([self._seeded, nodes])
        return nodes

    def seeds(self, nodes: Ints, label: Ints, confidence: Floats) -> Sources:
        return Sources(nodes, label[nodes], cost_of_confidence(confidence[nodes], self._reach))

    def advance(self, seeds: Sources, contest: bool = False) -> Guesses:
        """Seeds that `contest` may overturn a lead."""
        self._cast(seeds, self._by_ray)
        if not self._fill:
            share = shares(self._by_ray, self._reach)[:, 0]
            return Guesses(self._by_ray.label[:, 0], share, share)
        if contest:
            self._fill.seed(seeds)
        return self._fill.advance(self._by_ray)

    def candidates(self) -> tuple[Ints, Floats]:
        """The few classes (M, K) that each node may have, and their shares."""
        if self._fill:
            return self._fill.candidates()
        return copied(self._by_ray.label), shares(self._by_ray, self._reach)

    def strays(self) -> Floats | None:
        """Only the fill's scorer knows of them."""
        return self._fill.strays() if self._fill else None

    def origins(self, label: Ints) -> Ints:
        origin = filled(label, Origin.FILL, "uint8")
        origin[self._by_ray.label[:, 0] == label] = Origin.RAY
        origin[label == UNLABELLED] = Origin.NONE
        return origin
