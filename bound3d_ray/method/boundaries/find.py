"""A cloud and its views to patches, the cost of crossing between them, and boundary points."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Bytes, Floats, Ints, index, kernel
from bound3d_ray.method.backends.backend import CPU, Backend
from bound3d_ray.method.boundaries.contacts import Crossings, measure_contacts
from bound3d_ray.method.boundaries.costs import contact_costs, gap_costs, noise_premium
from bound3d_ray.method.boundaries.creases import measure_creases
from bound3d_ray.method.boundaries.edges import EdgeView
from bound3d_ray.method.boundaries.gaps import find_gaps
from bound3d_ray.method.boundaries.orientation import orient_normals
from bound3d_ray.method.boundaries.patches import find_patches
from bound3d_ray.method.boundaries.surfaces import find_surfaces
from bound3d_ray.method.boundaries.votes import vote
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.settings import Settings
from bound3d_ray.threads import by_rows, together

_ADJOINING = 4  # a node is on a border if one of this many nearest neighbours is across it
_RIM_SHIFT = 0.25  # point spacings by which a rim's neighbourhoods lean to one side
_LEAST_VOTES = 2


class Boundaries(NamedTuple):
    """All that propagation needs besides the graph. None of it depends on the clicks."""

    on_boundary: Bools  # (M,)
    blocked: Bytes  # (M, K / 8) a bit for each neighbour that lies across a boundary
    distance: Floats  # (M,) metres to a boundary point, infinite in the core
    patch_of: Ints  # (M,)
    centre: Floats  # (P, 3)
    normal: Floats  # (P, 3)
    colour: Floats  # (P, 3)
    area: Floats  # (P,)
    surface_of: Ints  # (P,)
    surface_area: Floats  # (P,)
    structure: Floats  # (P,) how far the patch's surface is a large plane, 0 to 1
    first: Ints  # (L,) the patches that a link joins, across a border or a gap
    second: Ints
    cost: Floats  # (L,)


def find_boundaries(
    graph: Graph, views: Iterable[EdgeView], settings: Settings, backend: Backend = CPU
) -> Boundaries:
    normal, centre = backend.find_normals(graph.coord, graph.neighbours)
    on_boundary = by_rows(_rims, len(normal), centre - graph.coord, graph.neighbours, graph.spacing)
    del centre  # here and below: these set the peak memory of a large scan
    votes = vote(graph.coord, graph.origin, views if settings.views.use_edges else ())

    patches = find_patches(graph, normal, settings.cloud.patch_contrast)
    contacts, links = measure_contacts(graph, normal, patches.of_node, patches.normal, votes)
    del normal
    patches = patches._replace(normal=orient_normals(graph, patches, contacts))
    creases = measure_creases(patches, contacts)
    surfaces = find_surfaces(patches, contacts, creases, settings.cloud.surface_bend)
    gaps, cost = together(
        partial(find_gaps, graph.coord, patches, surfaces, settings.cloud.largest_gap),
        partial(contact_costs, patches, surfaces, contacts, creases),
    )
    ground = float(np.quantile(graph.coord[:, 2], 0.02))

    seen, outlined, _ = votes.T
    on_boundary |= (outlined >= _LEAST_VOTES) & (2 * outlined > seen)
    is_crease = creases.angle > np.radians(settings.boundaries.crease_angle)
    stops = is_crease | (cost >= settings.boundaries.threshold)
    blocked = _block(graph.neighbours, links, stops, on_boundary)
    link_cost = np.concatenate([cost, gap_costs(patches, surfaces, gaps, ground)], dtype=np.float32)
    return Boundaries(
        on_boundary,
        blocked,
        backend.distance_to_marked(graph.coord, on_boundary, settings.boundaries.band),
        *patches,
        surfaces.of_patch,
        surfaces.area[surfaces.of_patch],
        surfaces.structure[surfaces.of_patch],
        np.concatenate([contacts.first, gaps.first]),
        np.concatenate([contacts.second, gaps.second]),
        link_cost * noise_premium(graph.noise),
    )


@kernel
def _block(neighbours: Ints, links: Crossings, stops: Bools, on_boundary: Bools) -> Bytes:
    """The links across contacts that stop rays, as bits. Marks the ends of the short ones."""
    blocked = np.zeros((len(neighbours), (neighbours.shape[1] + 7) // 8), np.uint8)
    nodes, slots, contact = links
    for link in range(len(nodes)):
        node, slot = nodes[link], slots[link]
        if stops[contact[link]]:
            blocked[node, slot >> 3] |= 1 << (slot & 7)
            if slot < _ADJOINING:
                on_boundary[node] = on_boundary[neighbours[node, slot]] = True
    return blocked


@kernel
def _rims(lean: Floats, neighbours: Ints, spacing: Floats, first: int, end: int) -> Bools:
    """Where the surface ends. Uneven sampling leans every way and cancels; a rim leans one way."""
    rim = np.empty(len(lean), np.bool_)
    for i in range(first, end):
        x, y, z = lean[i, 0], lean[i, 1], lean[i, 2]
        for slot in range(neighbours.shape[1]):
            j = index(neighbours[i, slot])
            x, y, z = x + lean[j, 0], y + lean[j, 1], z + lean[j, 2]
        rim[i] = x * x + y * y + z * z > (_RIM_SHIFT * spacing[i] * (neighbours.shape[1] + 1)) ** 2
    return rim[first:end]
