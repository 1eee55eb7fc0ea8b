"""Patches clicked by several classes. Each is split along its best edge, or else by nearness."""

import numpy as np

from bound3d_ray.arrays import Floats, Ints, as_type, library, precise
from bound3d_ray.method.backends.backend import Backend
from bound3d_ray.method.backends.claims import Sources, no_claims, whole_costs
from bound3d_ray.method.backends.cpu.dijkstra import both_ways, dijkstra
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import CLOSE_NEIGHBOURS, Graph
from bound3d_ray.method.geometry.groups import group_means
from bound3d_ray.method.geometry.merging import Borders, Regions, join_borders, merge_regions
from bound3d_ray.method.geometry.vectors import row_dots
from bound3d_ray.scene import UNLABELLED

_LEAST_CHANGE = np.array([0.002, 0.001, 0.001, 0.0001], np.float32)  # CIELAB / 100, and metres
_STEP, _EDGE = 0.001, 0.01  # the cost of a link, and of one usual change across it
_SHARPNESS = 3
_VOUCHED_FOR = 0.85  # the least chance that such a patch has one of its clicked classes
_LIKELY = 0.2  # beyond this chance, a class's lead is mostly the echo of an earlier round's tie


class SharedPatches:
    def __init__(
        self, graph: Graph, boundaries: Boundaries, clicks: Sources, backend: Backend
    ) -> None:
        patch_of, count = boundaries.patch_of, len(boundaries.area)
        clicked, some_label = patch_of[clicks.place], np.empty(count, clicks.label.dtype)
        some_label[clicked] = clicks.label
        is_shared = np.bincount(clicked, clicks.label != some_label[clicked], count) > 0
        nodes = np.flatnonzero(is_shared[patch_of])
        claims = no_claims(graph.coord[nodes])
        if len(nodes):
            inside = is_shared[clicked]
            place = np.searchsorted(nodes, clicks.place[inside]).astype(np.int32)
            start = whole_costs(np.full(len(place), 2 * _STEP))
            routes = both_ways(*_links(graph, boundaries, nodes), len(nodes))
            dijkstra(routes, Sources(place, clicks.label[inside], start), claims)
        nearness = (claims.label != UNLABELLED) * claims.cost.astype(np.float64) ** -_SHARPNESS
        self._nodes, self._patch = backend.put(nodes), backend.put(patch_of[nodes].astype(np.int64))
        self._label, self._nearness = backend.put(claims.label), backend.put(nearness)

    def divide(self, claimed: Ints, share: Floats, label: Ints, confidence: Floats) -> None:
        """Rewrites these patches' nodes, from the patches' `claimed` classes and their `share`."""
        if not len(self._nodes):
            return
        xp, claimed, share = library(share), claimed[self._patch], share[self._patch]
        nearness = ((claimed[:, :, None] == self._label[:, None]) * self._nearness[:, None]).sum(2)
        rows = xp.arange(len(share), device=share.device)
        rows = rows[(nearness * share)[rows, share.argmax(1)] > 0]  # the likeliest is clicked here
        share = precise(share * (nearness > 0))[rows]
        weight = share.clip(None, _LIKELY) * nearness[rows]
        label[self._nodes[rows]] = claimed[rows, weight.argmax(1)]
        divided = share.sum(1).clip(_VOUCHED_FOR) * xp.amax(weight, 1) / weight.sum(1)
        confidence[self._nodes[rows]] = as_type(divided, "float32")


def _links(graph: Graph, boundaries: Boundaries, nodes: Ints) -> tuple[Ints, Ints, Ints]:
    """The links among `nodes` within one patch, and what crossing each costs.

    Single nodes are too noisy to show a faint edge, so they are first merged into even pieces.
    """
    patch, around = boundaries.patch_of[nodes], graph.neighbours[nodes, :CLOSE_NEIGHBOURS]
    first, slot = np.nonzero(boundaries.patch_of[around] == patch[:, None])
    ends = first.astype(np.int32), np.searchsorted(nodes, around[first, slot]).astype(np.int32)
    each = np.arange(len(nodes), dtype=np.int32)
    links = join_borders(Borders(*ends, np.ones((len(first), 1), np.float32)), each, len(nodes))[0]
    height = row_dots(graph.coord[nodes] - boundaries.centre[patch], boundaries.normal[patch])
    traits = np.column_stack([graph.colour[nodes], height])
    change, weight = (traits[links.first] - traits[links.second]) ** 2, links.sums[:, 0].copy()
    usual = group_means(change, weight, patch[links.first], len(boundaries.area))[0]
    traits /= np.sqrt(usual + _LEAST_CHANGE**2)[patch]
    single = Regions(np.ones(len(nodes), np.float32), traits)
    piece, (_, mean), *_ = merge_regions(single, links, _added_variance, [1 / 3, 1.0])
    contrast = ((mean[piece[links.first]] - mean[piece[links.second]]) ** 2).sum(1)
    return links.first, links.second, whole_costs(_STEP + _EDGE * contrast)


def _added_variance(pieces: Regions, borders: Borders) -> Floats:
    a, b = pieces.size[borders.first], pieces.size[borders.second]
    contrast = ((pieces.mean[borders.first] - pieces.mean[borders.second]) ** 2).sum(1)
    return a * b / (a + b) * contrast / borders.sums[:, 0]
