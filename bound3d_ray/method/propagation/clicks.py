"""Clicks as sources, trusted less where they may lie on the wrong side of an edge."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.method.backends.claims import Sources, whole_costs
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph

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
