"""Where one more click would help most.

A click settles the patches that are cheap to reach from its own. Each place is worth what those
patches lack, and the best is taken until there are enough, so no two suggest the same object.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.nodes import Nodes
from bound3d_ray.scene import UNLABELLED, Labels, Origin

_REACH = 0.2  # path cost at which a click is as likely to settle a patch as not
_CANDIDATES = 30  # for each suggestion
_DOUBT = 2.0  # the need of a labelled point, for each unit of confidence that it lacks
_SMALL_CLASS = 0.003  # of the scene; smaller classes count no more than this one
_INWARD = 3.0  # metres from a patch's centre that a metre from its boundary is worth
_MOST_CELLS = 1 << 22  # in one block of path costs


class Suggestions(NamedTuple):
    """Best first."""

    points: Ints  # rows of the scan
    guess: Ints  # the class that is cheapest to reach from there, or UNLABELLED
    gain: Floats  # points expected to be settled, with those of small classes counting more


def suggest_clicks(nodes: Nodes, boundaries: Boundaries, labels: Labels, count: int) -> Suggestions:
    rows = np.flatnonzero(nodes.node_of_point >= 0)
    patch, patches = boundaries.patch_of[nodes.node_of_point[rows]], len(boundaries.area)
    label, is_click = labels.label[rows], labels.origin[rows] == Origin.CLICK
    ends = np.r_[boundaries.first, boundaries.second], np.r_[boundaries.second, boundaries.first]
    links = sparse.csr_array((np.tile(boundaries.cost + 1e-4, 2), ends), (patches,) * 2, np.float64)

    guess = _nearest_class(links, patch, label)
    # mIoU counts each class alike, but the guess is often wrong: the root lies between.
    share = np.bincount(guess[patch] + 1, minlength=guess.max() + 2) / len(rows)
    share[0] = share.max()
    weight = (share[guess + 1] + _SMALL_CLASS) ** -0.5
    lack = np.where(label == UNLABELLED, 1, np.minimum(_DOUBT * (1 - labels.confidence[rows]), 1))
    need = np.bincount(patch, lack, patches) * weight / weight[patch].mean()

    is_open = (need > 0) & (np.bincount(patch[is_click], minlength=patches) == 0)
    candidates = np.argsort(-need * is_open, kind="stable")[
        : min(_CANDIDATES * count, np.count_nonzero(is_open))
    ]
    settles, chosen, gains = _settled(links, candidates), list[int](), list[float]()
    for _ in range(min(count, len(candidates))):
        worth = settles @ need
        worth[chosen] = -1
        chosen.append(int(worth.argmax()))
        gains.append(worth.max())
        need *= 1 - settles[chosen[-1:]].toarray()[0]

    def heart(chosen_patch: int) -> int:
        inside = rows[patch == chosen_patch]
        off_centre = np.linalg.norm(nodes.points[inside] - boundaries.centre[chosen_patch], axis=1)
        clearance = _INWARD * np.minimum(labels.boundary_distance[inside], 0.1)
        return inside[(off_centre - clearance + (labels.label[inside] != UNLABELLED)).argmin()]

    best = candidates[chosen]
    return Suggestions(np.array([*map(heart, best)], np.int64), guess[best], np.array(gains))


def _nearest_class(links: sparse.csr_array, patch: Ints, label: Ints) -> Ints:
    of_patch = np.full(links.shape[0] + 1, UNLABELLED)  # the last is for patches out of all reach
    of_patch[patch[label != UNLABELLED]] = label[label != UNLABELLED]
    if not len(labelled := np.flatnonzero(of_patch != UNLABELLED)):
        return of_patch[:-1]
    source = dijkstra(links, indices=labelled, min_only=True, return_predecessors=True)[2]
    return of_patch[source.clip(-1)]


def _settled(links: sparse.csr_array, candidates: Ints) -> sparse.csr_array:
    """(candidates, patches): how likely a click on the one is to settle the other."""
    step, blocks = max(_MOST_CELLS // links.shape[0], 1), [sparse.csr_array((0, links.shape[0]))]
    for at in range(0, len(candidates), step):
        cost = dijkstra(links, indices=candidates[at : at + step], limit=2 * _REACH)
        near = np.nonzero(np.isfinite(cost))
        blocks.append(sparse.csr_array((1 / (1 + (cost[near] / _REACH) ** 4), near), cost.shape))
    return sparse.vstack(blocks, "csr")
