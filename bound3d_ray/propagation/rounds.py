"""The boundary-constrained pseudo-label generator (BPLG): rays, fill, thresholds, new seeds."""

from collections.abc import Callable, Sequence

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.geometry.graph import Graph
from bound3d_ray.propagation.regions import arrival_rate, new_seeds, trusted
from bound3d_ray.propagation.spread import Spread
from bound3d_ray.scene import UNLABELLED, Labels, Origin
from bound3d_ray.settings import Settings


def propagate(
    graph: Graph,
    boundaries: Boundaries,
    points: Ints,
    labels: Ints,
    settings: Settings,
    another_round: Callable[[Sequence[float]], bool],
) -> Labels:
    """Spreads the classes `labels` from the input's rows `points`, while `another_round` allows."""
    spread = Spread(graph, boundaries, points, labels, settings)
    in_band, seeds, all_seeds = np.isfinite(boundaries.distance), spread.clicks, spread.clicks.place
    kept, since = np.full(len(in_band), UNLABELLED, np.int32), np.zeros(len(in_band), np.uint8)
    rates: list[float] = []
    while True:
        best, confidence = spread.advance(seeds)
        now = np.where(trusted(confidence, in_band, settings.rounds), best, UNLABELLED)
        rates.append(arrival_rate(now != UNLABELLED, in_band))
        since[now != kept], kept = len(rates), now
        if not another_round(rates):
            break
        nodes = new_seeds(graph.coord, confidence, in_band, all_seeds, settings.rounds)
        seeds = spread.seeds(nodes, best, confidence)
        all_seeds = np.concatenate([all_seeds, nodes])

    since[kept == UNLABELLED] = 0
    result = Labels(
        graph.at_points(kept, UNLABELLED),
        graph.at_points(confidence, 0),
        graph.at_points(spread.origins(kept), Origin.NONE),
        graph.at_points(since, 0),
        graph.at_points(boundaries.distance, np.nan),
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
