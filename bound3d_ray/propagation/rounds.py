"""The boundary-constrained pseudo-label generator (BPLG): rays, fill, thresholds, new seeds."""

from collections.abc import Callable, Sequence

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.geometry.graph import Graph
from bound3d_ray.propagation.claims import Sources, cost_of_confidence, no_claims, shares
from bound3d_ray.propagation.clicks import click_sources
from bound3d_ray.propagation.fill import SurfaceFill
from bound3d_ray.propagation.rays import RayCaster
from bound3d_ray.propagation.regions import arrival_rate, new_seeds, trusted
from bound3d_ray.scene import UNLABELLED, Labels, Origin
from bound3d_ray.settings import Settings

# With few classes clicked, most objects have no click to defend them, so labels reach less far.
_CLASSES_FOR_FULL_REACH = 5


def propagate(
    graph: Graph,
    boundaries: Boundaries,
    points: Ints,
    labels: Ints,
    settings: Settings,
    another_round: Callable[[Sequence[float]], bool],
) -> Labels:
    """Spreads the classes `labels` from the input's rows `points`, while `another_round` allows."""
    reach = settings.fill.reach * min(len(np.unique(labels)) / _CLASSES_FOR_FULL_REACH, 1) ** 0.5
    clicks = click_sources(graph, boundaries, points, labels)
    rays = RayCaster(
        graph, boundaries.on_boundary, boundaries.blocked, settings.rays, settings.seed
    )
    fill = None
    if settings.fill.enabled:
        fill = SurfaceFill(graph, boundaries, clicks, reach, settings.fill.likeness)

    in_band, by_ray = np.isfinite(boundaries.distance), no_claims(len(graph.coord))
    seeds, all_seeds = clicks.nodes, clicks.nodes.place
    kept, since = np.full(len(in_band), UNLABELLED, np.int32), np.zeros(len(in_band), np.uint8)
    rates: list[float] = []
    while True:
        rays.cast(seeds, by_ray)
        if fill:
            best, confidence = fill.advance(by_ray)
        else:
            best, confidence = by_ray.label[:, 0], shares(by_ray, reach)[:, 0]
        now = np.where(trusted(confidence, in_band, settings.rounds), best, UNLABELLED)
        rates.append(arrival_rate(now != UNLABELLED, in_band))
        since[now != kept], kept = len(rates), now
        if not another_round(rates):
            break
        nodes = new_seeds(graph.coord, confidence, in_band, all_seeds, settings.rounds)
        seeds = Sources(nodes, best[nodes], cost_of_confidence(confidence[nodes], reach))
        all_seeds = np.concatenate([all_seeds, nodes])

    origin = np.where(by_ray.label[:, 0] == kept, Origin.RAY, Origin.FILL).astype(np.uint8)
    origin[kept == UNLABELLED], since[kept == UNLABELLED] = Origin.NONE, 0
    result = Labels(
        graph.at_points(kept, UNLABELLED),
        graph.at_points(confidence, 0),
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
