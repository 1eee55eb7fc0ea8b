"""The rays and the fill of one scene, which each round carries further."""

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.geometry.graph import Graph
from bound3d_ray.propagation.claims import Sources, cost_of_confidence, no_claims, shares
from bound3d_ray.propagation.clicks import click_sources
from bound3d_ray.propagation.fill import SurfaceFill
from bound3d_ray.propagation.rays import RayCaster
from bound3d_ray.scene import UNLABELLED, Origin
from bound3d_ray.settings import Settings

# With few classes clicked, most objects have no click to defend them, so labels reach less far.
_CLASSES_FOR_FULL_REACH = 5


class Spread:
    def __init__(
        self, graph: Graph, boundaries: Boundaries, points: Ints, labels: Ints, settings: Settings
    ) -> None:
        variety = min(len(np.unique(labels)) / _CLASSES_FOR_FULL_REACH, 1)
        self._reach = settings.fill.reach * variety**0.5
        clicks = click_sources(graph, boundaries, points, labels)
        self.clicks, self._by_ray = clicks.nodes, no_claims(len(graph.coord))
        self._rays = RayCaster(
            graph, boundaries.on_boundary, boundaries.blocked, settings.rays, settings.seed
        )
        self._fill = None
        if settings.fill.enabled:
            self._fill = SurfaceFill(graph, boundaries, clicks, self._reach, settings.fill.likeness)

    def seeds(self, nodes: Ints, label: Ints, confidence: Floats) -> Sources:
        return Sources(nodes, label[nodes], cost_of_confidence(confidence[nodes], self._reach))

    def advance(self, seeds: Sources, contest: bool = False) -> tuple[Ints, Floats]:
        """Each node's best class and its confidence. Seeds that `contest` may overturn a lead."""
        self._rays.cast(seeds, self._by_ray)
        if not self._fill:
            return self._by_ray.label[:, 0], shares(self._by_ray, self._reach)[:, 0]
        if contest:
            self._fill.seed(seeds)
        return self._fill.advance(self._by_ray)

    def candidates(self) -> tuple[Ints, Floats]:
        """The classes (M, SLOTS) that have reached each node, and their shares."""
        if self._fill:
            return self._fill.candidates()
        return self._by_ray.label.copy(), shares(self._by_ray, self._reach)

    def origins(self, label: Ints) -> Ints:
        origin = np.where(self._by_ray.label[:, 0] == label, Origin.RAY, Origin.FILL)
        return np.where(label == UNLABELLED, Origin.NONE, origin).astype(np.uint8)
