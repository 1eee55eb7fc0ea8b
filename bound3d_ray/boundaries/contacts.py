"""Measures the neighbour links that cross from one patch to another."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, kernel
from bound3d_ray.geometry.graph import Graph
from bound3d_ray.geometry.groups import group_means
from bound3d_ray.geometry.merging import Borders, join_borders
from bound3d_ray.geometry.vectors import dot, offset, row, unit


class Contacts(NamedTuple):
    """One row for each pair of touching patches. Differences run from `first` to `second`."""

    first: Ints
    second: Ints
    links: Floats  # (B,) how many links cross, which stands for the border's length
    middle: Floats  # (B, 3) their mean position
    span: Floats  # (B, 3) their mean vector
    colour_change: Floats  # (B, 3)
    agreement: Floats  # (B,) positive where the patches' normals point to the same side
    roughness: Floats  # (B,) how far the links leave their nodes' own planes, in metres
    seen: Floats  # (B,) how many views see the border
    marked: Floats  # (B,) how many of them see a seam there


class Crossings(NamedTuple):
    """The links themselves, each with its row of `Contacts`."""

    near: Ints
    far: Ints
    place: Ints  # in the flattened neighbour table
    contact: Ints


def measure_contacts(
    graph: Graph, node_normal: Floats, patch_of: Ints, patch_normal: Floats, votes: Floats
) -> tuple[Contacts, Crossings]:
    """`votes` are those of `votes.vote`."""
    near, far, place = _crossing_links(graph.neighbours, patch_of)
    ones = np.ones(len(near), np.float32)
    borders, contact = join_borders(Borders(near, far, ones[:, None]), patch_of, len(patch_normal))
    measures = _measure(
        graph.coord, graph.colour, node_normal, patch_of, patch_normal, votes, near, far
    )
    mean, links = group_means(measures, ones, contact, len(borders.first))
    vectors = mean[:, 0:3], mean[:, 3:6], mean[:, 6:9]
    contacts = Contacts(borders.first, borders.second, links, *vectors, *mean[:, 9:].T)
    return contacts, Crossings(near, far, place, contact)


@kernel
def _crossing_links(neighbours: Ints, patch_of: Ints) -> tuple[Ints, Ints, Ints]:
    near, far = np.empty(neighbours.size, np.int32), np.empty(neighbours.size, np.int32)
    places, count = np.empty(neighbours.size, np.int64), 0
    for i in range(len(neighbours)):
        for rank in range(neighbours.shape[1]):
            j = neighbours[i, rank]
            near[count] = i if patch_of[i] < patch_of[j] else j
            far[count], places[count] = i + j - near[count], i * neighbours.shape[1] + rank
            count += patch_of[i] != patch_of[j]
    return near[:count], far[:count], places[:count]


@kernel
def _measure(
    coord: Floats,
    colour: Floats,
    node_normal: Floats,
    patch_of: Ints,
    patch_normal: Floats,
    votes: Floats,
    near: Ints,
    far: Ints,
) -> Floats:
    measures = np.empty((len(near), 13), np.float32)
    for link in range(len(near)):
        i, j = near[link], far[link]
        span = offset(coord, i, j)
        for axis in range(3):
            measures[link, axis] = (coord[i, axis] + coord[j, axis]) / 2
            measures[link, 3 + axis] = span[axis]
            measures[link, 6 + axis] = colour[j, axis] - colour[i, axis]
        # Mirroring one normal across the link makes creases and thin sheets agree as planes do.
        a, b, along = row(patch_normal, patch_of[i]), row(patch_normal, patch_of[j]), unit(span)
        measures[link, 9] = dot(a, b) - 2 * dot(a, along) * dot(b, along)
        heights = abs(dot(span, row(node_normal, i))), abs(dot(span, row(node_normal, j)))
        measures[link, 10] = (heights[0] + heights[1]) / 2
        measures[link, 11] = (votes[i, 0] + votes[j, 0]) / 2
        measures[link, 12] = (votes[i, 2] + votes[j, 2]) / 2
    return measures
