"""Objects from labels: each click takes the ground nearest to it, and geometry parts the rest.

An object's number is that of a patch in it: a clicked one, or else its largest. Patches do not
depend on the clicks, so a click elsewhere leaves the number as it is.
"""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Ints
from bound3d_ray.method.backends.claims import Sources, no_claims
from bound3d_ray.method.backends.cpu.dijkstra import MOST_CLASSES, both_ways, dijkstra
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph, connected
from bound3d_ray.method.geometry.groups import least_of_each
from bound3d_ray.method.geometry.neighbours import nearest_within
from bound3d_ray.method.objects.parts import Parts, find_parts
from bound3d_ray.method.objects.same_object import Pairs, meeting_pairs
from bound3d_ray.method.review.purity import is_dense
from bound3d_ray.scene import UNLABELLED, Labels

Named = Mapping[int, Hashable]  # by clicked point: the object that the user says it lies on
NO_NAMES: Named = {}

_FRAGMENT, _BESIDE = 0.25, 0.6  # square metres of a piece that joins an object so many metres away


class Grounds(NamedTuple):
    """What each click has won."""

    points: Ints
    clicked: Ints  # their parts
    winner: Ints  # for each part; -1 where no click leads
    pairs: Pairs


def find_objects(
    graph: Graph, boundaries: Boundaries, labels: Labels, named: Named = NO_NAMES
) -> Ints:
    """For each point; UNLABELLED where it has no label."""
    if labels.label.max() == UNLABELLED:
        return labels.label.astype(np.int32)
    parts = find_parts(graph, boundaries, labels)
    points, clicked, winner, _ = grounds = find_grounds(boundaries, parts, labels)
    leader = _leaders(grounds, parts.label[clicked], named)
    # An object is told by one of its parts.
    piece = connected(len(winner), parts.first, parts.second)
    largest = np.zeros(len(piece), np.int64)
    chosen = least_of_each(piece, -parts.area)
    largest[piece[chosen]] = chosen
    # Of the clicks in one part, only the first wins it. Another object there has just its clicks.
    has_won = winner[clicked] == np.arange(len(points))
    of_leader = np.full(len(points) + 1, -1)
    of_leader[leader[has_won][::-1]] = clicked[has_won][::-1]
    anchor = np.where(winner >= 0, of_leader[np.append(leader, -1)[winner]], largest[piece])
    anchor = _with_fragments_joined(boundaries, parts, anchor, winner >= 0)
    anchors, groundless = (
        np.unique(anchor[parts.area > 0]),
        np.unique(leader[of_leader[leader] < 0]),
    )
    numbers = _numbered(parts.patch[np.r_[anchors, clicked[groundless]]], len(boundaries.area))
    number = np.full(len(anchor) + 1, UNLABELLED, np.int32)
    number[anchors] = numbers[: len(anchors)]
    objects = number[np.append(anchor, -1)][parts.of_point]
    of_clicks = number[of_leader]
    of_clicks[groundless] = numbers[len(anchors) :]
    objects[points] = of_clicks[leader]
    return objects


def find_grounds(boundaries: Boundaries, parts: Parts, labels: Labels) -> Grounds:
    """Labels in bulk tell nothing about objects."""
    points = labels.clicks()[0]
    points = points[:0] if is_dense(labels) or len(points) > MOST_CLASSES else points
    clicked, claims = parts.of_point[points], no_claims(parts.area)
    routes = both_ways(parts.first, parts.second, parts.cost, len(parts.area))
    each = np.arange(len(points), dtype=np.int32)
    dijkstra(routes, Sources(clicked, each, np.ones_like(each)), claims)
    winner, cost = claims.label[:, 0].copy(), claims.cost[:, 0]
    return Grounds(points, clicked, winner, meeting_pairs(boundaries, parts, clicked, winner, cost))


def _leaders(grounds: Grounds, label: Ints, named: Named) -> Ints:
    """For each click, the first of those on its object. No object gets two names."""
    points, clicked, winner, pairs = grounds
    leader, name = np.arange(len(points)), [named.get(point) for point in points.tolist()]
    first_of = dict[Hashable, int]()
    joins = [
        (first_of.setdefault((label[n], own), n), n)
        for n, own in enumerate(name)
        if own is not None
    ]
    joins += enumerate(winner[clicked].tolist())  # they share a part
    odds = pairs.log_odds()
    joins += map(tuple, pairs.clicks.T[np.argsort(-odds, kind="stable")[: np.sum(odds > 0)]])
    for ends in joins:
        kept, joined = sorted(leader[list(ends)])
        if kept != joined and len({name[kept], name[joined]} - {None}) < 2:
            leader[leader == joined] = kept
            name[kept] = name[joined] if name[kept] is None else name[kept]
    return leader


def _with_fragments_joined(
    boundaries: Boundaries, parts: Parts, anchor: Ints, is_won: Bools
) -> Ints:
    """A small unclicked piece, such as a chair's foot, joins the nearest object of its class."""
    is_small = ~is_won & (np.bincount(anchor, parts.area)[anchor] < _FRAGMENT)
    centre, joined = boundaries.centre[parts.patch], np.arange(len(anchor))
    for label in np.unique(parts.label[is_small]):
        of_class = (parts.label == label) & (parts.area > 0)
        small, large = np.flatnonzero(of_class & is_small), np.flatnonzero(of_class & ~is_small)
        if len(small) and len(large):
            nearest, distance = nearest_within(centre[small], centre[large], _BESIDE)
            closest = least_of_each(anchor[small], distance)
            closest = closest[nearest[closest] >= 0]
            joined[anchor[small[closest]]] = anchor[large[nearest[closest]]]
    return joined[anchor]


def _numbered(patch: Ints, patches: int) -> Ints:
    """The patch's number, and for each further object in that patch, the number of patches more."""
    order = np.argsort(patch, kind="stable")
    rank = np.empty(len(patch), np.int64)
    rank[order] = np.arange(len(patch)) - np.searchsorted(patch[order], patch[order])
    return patch + patches * rank
