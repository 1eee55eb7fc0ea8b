"""Which click each class reaches a patch from, and what lies on the way.

The fill's race minds only borders. This one also minds distance, and many faint borders.
"""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, index, kernel
from bound3d_ray.method.backends.claims import (
    COST_UNIT,
    SLOTS,
    Claims,
    Sources,
    no_claims,
    whole_costs,
)
from bound3d_ray.method.backends.cpu.dijkstra import Routes, both_ways, dijkstra
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.vectors import row_dots

_PER_ROOT_OF_COST, _PER_METRE = 0.3, 0.1
FAR = 3.0


class ClickPaths(NamedTuple):
    """All but the last are (P, SLOTS), for the cheapest classes to reach each patch."""

    claims: Claims
    click: Ints  # where the path starts
    hardest: Ints  # the dearest link on the way
    passed: Floats  # the area that the click has reached by then
    to_fellow: Floats  # (K,) from each click to the next of its class, at most FAR


def link_costs(boundaries: Boundaries) -> Ints:
    area, first, second = boundaries.area, boundaries.first, boundaries.second
    span = boundaries.centre.take(first, 0) - boundaries.centre.take(second, 0)
    # A large patch's centre is far from its rim, so the smaller patch's size bounds a step.
    step = np.sqrt(np.minimum(row_dots(span, span), 4 * np.minimum(area[first], area[second])))
    return whole_costs(_PER_ROOT_OF_COST * np.sqrt(boundaries.cost) + _PER_METRE * step)


def trace_clicks(boundaries: Boundaries, clicks: Sources) -> ClickPaths:
    area, claims = boundaries.area, no_claims(boundaries.area)
    links = boundaries.first, boundaries.second, link_costs(boundaries)
    routes = both_ways(*links, len(area))
    dijkstra(routes, clicks, claims)
    order = np.argsort(claims.cost, None, kind="stable")
    click, hardest, passed = _follow(routes, clicks, claims, order, area)
    return ClickPaths(claims, click, hardest, passed, _to_fellow(*links, clicks, claims, click))


def _to_fellow(
    first: Ints, second: Ints, link_cost: Ints, clicks: Sources, claims: Claims, click: Ints
) -> Floats:
    """The cheapest path across a border between the ground that two clicks of a class have won."""
    label, winner = claims.label[:, 0], click[:, 0]
    meet = np.flatnonzero((label[first] == label[second]) & (winner[first] != winner[second]))
    ends = np.array([first[meet], second[meet]])
    length = (claims.cost[ends, 0] - clicks.cost[winner[ends]]).sum(0) + link_cost[meet]
    # A click whose own patch has gone to a fellow has no such border.
    found = np.where(label[clicks.place] == clicks.label, 0, FAR)
    found[winner[winner >= 0]] = FAR
    np.minimum.at(found, winner[ends].ravel(), np.tile(length * COST_UNIT, 2))
    return found


@kernel
def _follow(
    routes: Routes, clicks: Sources, claims: Claims, order: Ints, area: Floats
) -> tuple[Ints, Ints, Floats]:
    """In the `order` of rising cost, a claim's predecessor has been seen before it."""
    (labels, costs), (start, target, edge_cost) = claims, routes
    click, hardest = np.full(labels.shape, -1, np.int32), np.zeros(labels.shape, np.int32)
    passed, total = np.zeros(labels.shape, np.float32), np.zeros(len(clicks.place))
    for number in range(len(total)):
        patch, label, cost = clicks.place[number], clicks.label[number], clicks.cost[number]
        for slot in range(SLOTS):
            if labels[patch, slot] == label and costs[patch, slot] == cost:
                click[patch, slot] = number
    for entry in order:
        patch, slot = index(entry // SLOTS), index(entry % SLOTS)
        label, cost = labels[patch, slot], costs[patch, slot]
        if label < 0:
            break
        for link in range(start[patch], start[patch + 1]):
            if click[patch, slot] >= 0:
                break
            before = index(target[link])
            for other in range(SLOTS):
                if (labels[before, other] == label) & (
                    costs[before, other] + edge_cost[link] == cost
                ):
                    click[patch, slot] = click[before, other]
                    hardest[patch, slot] = max(hardest[before, other], edge_cost[link])
        total[click[patch, slot]] += area[patch]
        passed[patch, slot] = total[click[patch, slot]]
    return click, hardest, passed
