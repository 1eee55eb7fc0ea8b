"""The boundary-constrained pseudo-label generator (BPLG): rays, fill, thresholds, new seeds."""

from collections.abc import Callable, Sequence

import numpy as np

from bound3d_ray.arrays import Ints, as_type, filled, library
from bound3d_ray.method.backends.backend import CPU, Backend
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.judge import SCENE_ALONE, Knowledge
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.geometry.nodes import at_points
from bound3d_ray.method.propagation.propagator import Propagator
from bound3d_ray.method.propagation.regions import arrival_rate, trusted
from bound3d_ray.scene import UNLABELLED, Labels, Origin
from bound3d_ray.settings import Settings


def propagate(
    graph: Graph,
    boundaries: Boundaries,
    points: Ints,
    labels: Ints,
    settings: Settings,
    another_round: Callable[[Sequence[float]], bool],
    backend: Backend = CPU,
    knowledge: Knowledge = SCENE_ALONE,
) -> Labels:
    """Spreads the classes `labels` from the input's rows `points`, while `another_round` allows."""
    propagator = Propagator(graph, boundaries, points, labels, settings, backend, knowledge)
    in_band, seeds, xp = propagator.in_band, propagator.clicks, library(propagator.in_band)
    kept, since = filled(in_band, UNLABELLED, "int32"), filled(in_band, 0, "uint8")
    rates: list[float] = []
    while True:
        best, _, standing = guesses = propagator.advance(seeds)
        now = xp.where(trusted(standing, in_band, settings.rounds), best, UNLABELLED)
        rates.append(arrival_rate(now != UNLABELLED, in_band))
        since, kept = xp.where(now == kept, since, len(rates)), now
        if not another_round(rates):
            break
        seeds = propagator.seeds(propagator.new_seeds(standing, settings.rounds), best, standing)

    node = as_type(backend.put(graph.node_of_point), "int64")
    result = Labels(
        backend.get(at_points(node, kept, UNLABELLED)),
        backend.get(at_points(node, guesses.reported(kept != UNLABELLED), 0)),
        backend.get(at_points(node, propagator.origins(kept), Origin.NONE)),
        backend.get(at_points(node, since * (kept != UNLABELLED), 0)),
        backend.get(at_points(node, backend.put(boundaries.distance), np.nan)),
        rates,
    )
    return with_clicks(result, points, labels)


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
    return with_clicks(nothing, points, labels)


def with_clicks(result: Labels, points: Ints, labels: Ints) -> Labels:
    result.label[points], result.confidence[points] = labels, 1
    result.origin[points], result.round[points] = Origin.CLICK, 0
    return result
