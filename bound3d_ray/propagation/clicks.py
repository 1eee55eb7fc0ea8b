"""Clicks as sources, trusted less where they may lie on the wrong side of an edge."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.geometry.graph import Graph
from bound3d_ray.geometry.groups import group_members
from bound3d_ray.propagation.claims import Sources, whole_costs

_LEAST_COST = 0.002
_NEAR_AN_EDGE = 0.075  # for a click whose neighbours all lie on other surfaces
_PER_METRE_OFF_PLANE = 9.0
_PER_COLOUR_DIFFERENCE = 0.4
_NEXT_PATCH = 0.12  # for a patch that the click only adjoins
_ADJOINING = 12


class ClickSources(NamedTuple):
    nodes: Sources  # to cast rays from
    patches: Sources  # to fill from


def click_sources(graph: Graph, boundaries: Boundaries, points: Ints, labels: Ints) -> ClickSources:
    nodes = graph.node_of_point[points]
    patches = boundaries.patch_of[np.column_stack([nodes, graph.neighbours[nodes, :_ADJOINING]])]
    surfaces = boundaries.surface_of[patches]
    from_centre = graph.points[points][:, None] - boundaries.centre[patches]
    tint = graph.colour[nodes][:, None] - boundaries.colour[patches]
    cost = whole_costs(
        _LEAST_COST
        + _NEAR_AN_EDGE * (surfaces != surfaces[:, :1]).mean(1, keepdims=True)
        + _PER_METRE_OFF_PLANE * np.abs((from_centre * boundaries.normal[patches]).sum(2))
        + _PER_COLOUR_DIFFERENCE * np.linalg.norm(tint, axis=2)
        + _NEXT_PATCH * (patches != patches[:, :1])
    )
    return ClickSources(
        Sources(nodes, labels, cost[:, 0].copy()),
        Sources(patches.ravel(), np.repeat(labels, patches.shape[1]), cost.ravel()),
    )


class SharedPatches:
    """Patches clicked by several classes. No boundary parts them, so only nearness can."""

    def __init__(self, coord: Floats, patch_of: Ints, clicks: Sources) -> None:
        count = int(patch_of.max()) + 1
        clicked = patch_of[clicks.place]
        pairs = np.unique(np.column_stack([clicked, clicks.label]), axis=0)
        node_start, node_order = group_members(patch_of, count)
        click_start, click_order = group_members(clicked, count)
        self._nearness: list[tuple[int, Ints, dict[int, Floats]]] = []
        for patch in np.flatnonzero(np.bincount(pairs[:, 0]) > 1):
            nodes = node_order[node_start[patch] : node_start[patch + 1]]
            own = click_order[click_start[patch] : click_start[patch + 1]]
            by_class = {}
            for label in np.unique(clicks.label[own]):
                tree = KDTree(coord[clicks.place[own][clicks.label[own] == label]])
                by_class[int(label)] = (tree.query(coord[nodes])[0] + 0.05) ** -2
            self._nearness.append((int(patch), nodes, by_class))

    def divide(self, claimed: Ints, share: Floats, label: Ints, confidence: Floats) -> None:
        """Rewrites these patches' nodes, from the patches' `claimed` classes and their `share`."""
        for patch, nodes, by_class in self._nearness:
            slots = [slot for slot, own in enumerate(claimed[patch]) if own in by_class]
            if share[patch].argmax() not in slots:
                continue
            weight = np.column_stack([share[patch, s] * by_class[claimed[patch, s]] for s in slots])
            label[nodes] = claimed[patch, slots][weight.argmax(1)]
            confidence[nodes] = share[patch, slots].sum() * weight.max(1) / weight.sum(1)
