"""The labelled part of each patch, class by class, and the ways between parts of one class."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints, kernel
from bound3d_ray.method.backends.claims import whole_costs
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.geometry.vectors import row_dots
from bound3d_ray.scene import UNLABELLED, Labels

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
    patch = graph.at_points(boundaries.patch_of, -1).astype(np.int64)
    labelled = np.flatnonzero(labels.label != UNLABELLED)
    key = patch[labelled] * classes + labels.label[labelled]
    # Neighbouring rows mostly share their key, and sorting all of them would cost the most here.
    is_new = np.diff(key, prepend=-1) != 0
    own, run = np.unique(key[is_new], return_inverse=True)
    links = _short_links(boundaries)
    ends = np.array([boundaries.first[links], boundaries.second[links]], np.int64)
    start = np.searchsorted(own, np.arange(count + 1) * classes)
    link, part, found = _links_between(own, start, classes, ends, boundaries.area < _STEPPING_STONE)
    is_stone = found < 0
    stones, found[is_stone] = np.unique(~found[is_stone], return_inverse=True)
    found[is_stone] += len(own)
    keys = np.concatenate([own, stones])

    of_point = np.full(len(patch), UNLABELLED, np.int32)
    of_point[labelled] = run[np.cumsum(is_new) - 1]
    share = boundaries.area / np.bincount(patch + 1, minlength=count + 1)[1:].clip(1)
    side = np.sqrt(boundaries.area[ends[:, link]].min(0))
    return Parts(
        of_point,
        keys // classes,
        keys % classes,
        np.bincount(of_point[labelled], minlength=len(keys)) * share[keys // classes],
        part.astype(np.int32),
        found.astype(np.int32),
        _crossing_costs(boundaries, links)[link],
        side / (1 + 10 * boundaries.cost[links[link]]),
    )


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


def _short_links(boundaries: Boundaries) -> Ints:
    """A link across a hole joins the pieces of a wall, but also the seats of two chairs."""
    ends = np.array([boundaries.first, boundaries.second])
    span = np.subtract(*boundaries.centre.take(ends, 0))
    is_near = np.sqrt(row_dots(span, span)) < _WIDEST_HOLE + np.sqrt(boundaries.area)[ends].sum(0)
    return np.flatnonzero(is_near | (boundaries.structure[ends].max(0) > 0.5))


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
