"""The labelled part of each patch, class by class, and the ways between parts of one class."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints, kernel
from bound3d_ray.method.backends.claims import whole_costs
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.geometry.groups import group_members
from bound3d_ray.method.geometry.vectors import row_dots
from bound3d_ray.scene import UNLABELLED, Labels
from bound3d_ray.threads import by_blocks

_STEPPING_STONE = 0.1  # square metres; a patch this small may lie between two parts of an object
_PER_ROOT_OF_COST, _PER_METRE, _PER_CORNER = 0.5, 0.2, 1.0
_WIDEST_HOLE = 0.3  # metres
_ALONG_A_PLANE = 0.1  # of the usual cost
_BY_AXIS = np.array([1, 1, 0.3], np.float32)  # objects stand side by side more than on each other


class Parts(NamedTuple):
    """Those without area are stepping stones."""

    of_point: Ints  # UNLABELLED for a point without a label
    patch: Ints
    label: Ints
    area: Floats
    first: Ints  # the links between them
    second: Ints
    cost: Ints
    contact: Floats  # how long and how open each link's border is


def find_parts(graph: Graph, boundaries: Boundaries, labels: Labels) -> Parts:
    classes, count = int(labels.label.max()) + 1, len(boundaries.area)
    patch = graph.at_points(boundaries.patch_of + 1, 0)
    first_point, by_patch = group_members(patch, count + 1)
    own, points, of_point = _number_parts(first_point[1:], by_patch, labels.label, classes)
    del patch, by_patch
    links = np.flatnonzero(by_blocks(partial(_is_short, boundaries), boundaries.first))
    ends = np.array([boundaries.first[links], boundaries.second[links]], np.int64)
    start = np.searchsorted(own, np.arange(count + 1) * classes)
    link, part, found = _links_between(own, start, classes, ends, boundaries.area < _STEPPING_STONE)
    is_stone = found < 0
    stones, found[is_stone] = np.unique(~found[is_stone], return_inverse=True)
    found[is_stone] += len(own)
    keys = np.concatenate([own, stones])

    share = boundaries.area / np.diff(first_point[1:]).clip(1)
    side = np.sqrt(boundaries.area[ends[:, link]].min(0))
    return Parts(
        of_point,
        keys // classes,
        keys % classes,
        np.pad(points, (0, len(stones))) * share[keys // classes],
        part.astype(np.int32),
        found.astype(np.int32),
        by_blocks(lambda rows: _crossing_costs(boundaries, links[rows]), links)[link],
        side / (1 + 10 * boundaries.cost[links[link]]),
    )


@kernel
def _number_parts(start: Ints, order: Ints, label: Ints, classes: int) -> tuple[Ints, Ints, Ints]:
    """From each patch's points: the parts' sorted keys, their sizes, and each point's part."""
    keys, points = np.empty(len(order), np.int64), np.zeros(len(order), np.int32)
    of_point, part_of = np.full(len(order), UNLABELLED, np.int32), np.full(classes, -1)
    count = 0
    for patch in range(len(start) - 1):
        members, first = order[start[patch] : start[patch + 1]], count
        for point in members:
            if label[point] != UNLABELLED and part_of[label[point]] < first:
                keys[count], part_of[label[point]] = patch * classes + label[point], count
                count += 1
        if count > first + 1:
            keys[first:count].sort()
            for part in range(first, count):
                part_of[keys[part] % classes] = part
        for point in members:
            if label[point] != UNLABELLED:
                of_point[point] = part_of[label[point]]
                points[of_point[point]] += 1
    return keys[:count].copy(), points[:count].copy(), of_point


@kernel
def _links_between(
    own: Ints, start: Ints, classes: int, ends: Ints, is_small: Bools
) -> tuple[Ints, Ints, Ints]:
    """Links between parts of one class. A stepping stone has no number yet, so it is ~key."""
    most = 0
    for patch in ends.ravel():
        most += start[patch + 1] - start[patch]
    found, count = np.empty((3, most), np.int64), 0
    for side in range(2):
        for link in range(ends.shape[1]):
            here, there = ends[side, link], ends[1 - side, link]
            for part in range(start[here], start[here + 1]):
                key = own[part] + (there - here) * classes
                other = ~key
                for candidate in range(start[there], start[there + 1]):
                    other = candidate if own[candidate] == key else other
                found[0, count], found[1, count], found[2, count] = link, part, other
                count += is_small[there] if other < 0 else part < other
    return found[0, :count], found[1, :count], found[2, :count]


def _is_short(boundaries: Boundaries, links: slice) -> Bools:
    """A link across a hole joins the pieces of a wall, but also the seats of two chairs."""
    ends = np.array([boundaries.first[links], boundaries.second[links]])
    span = np.subtract(*boundaries.centre.take(ends, 0))
    is_near = np.sqrt(row_dots(span, span)) < _WIDEST_HOLE + np.sqrt(boundaries.area[ends]).sum(0)
    return is_near | (boundaries.structure[ends].max(0) > 0.5)


def _crossing_costs(boundaries: Boundaries, link: Ints) -> Ints:
    """Unlike a class, an object seldom turns the corner of a large plane, such as a wall."""
    ends = np.array([boundaries.first[link], boundaries.second[link]])
    span = np.subtract(*boundaries.centre.take(ends, 0)) ** 2 @ _BY_AXIS
    step = np.sqrt(np.minimum(span, 4 * boundaries.area[ends].min(0)))
    cost = _PER_ROOT_OF_COST * np.sqrt(boundaries.cost[link]) + _PER_METRE * step
    is_plane = boundaries.structure[ends].max(0)
    cost *= 1 - (1 - _ALONG_A_PLANE) * is_plane * np.equal(*boundaries.surface_of[ends])
    turn = 1 - np.abs(row_dots(*boundaries.normal.take(ends, 0)))
    return whole_costs(cost + _PER_CORNER * turn * is_plane)
