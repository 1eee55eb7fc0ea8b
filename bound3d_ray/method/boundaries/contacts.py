"""Measures the neighbour links that cross from one patch to another."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints, index, kernel
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.geometry.merging import Borders, join_borders
from bound3d_ray.method.geometry.vectors import dot, offset, row, unit
from bound3d_ray.threads import by_rows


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

    node: Ints
    slot: Bytes  # in the node's row of neighbours
    contact: Ints


def measure_contacts(
    graph: Graph, node_normal: Floats, patch_of: Ints, patch_normal: Floats, votes: Floats
) -> tuple[Contacts, Crossings]:
    """`votes` are those of `votes.vote`."""
    node, slot, other = by_rows(_crossing_links, len(patch_of), graph.neighbours, patch_of)
    links = Borders(node, other, np.empty((len(node), 0), np.float32))
    (first, second, _), contact = join_borders(links, patch_of, len(patch_normal))
    nodes = graph.coord, graph.colour, node_normal, votes, patch_of
    mean, count = by_rows(_measure, len(first), *nodes, patch_normal, links, contact)
    vectors = mean[:, 0:3], mean[:, 3:6], mean[:, 6:9]
    contacts = Contacts(first.copy(), second.copy(), count, *vectors, *mean[:, 9:].T)
    return contacts, Crossings(node, slot, contact)


@kernel
def _crossing_links(
    neighbours: Ints, patch_of: Ints, first: int, end: int
) -> tuple[Ints, Bytes, Ints]:
    # Only the pages that are written take memory.
    most = neighbours[first:end].size
    node, other = np.empty(most, np.int32), np.empty(most, np.int32)
    slots, count = np.empty(most, np.uint8), 0
    for i in range(first, end):
        for slot in range(neighbours.shape[1]):
            node[count], slots[count], other[count] = i, slot, neighbours[i, slot]
            count += patch_of[i] != patch_of[index(neighbours[i, slot])]
    return node[:count], slots[:count], other[:count]


@kernel
def _measure(
    coord: Floats,
    colour: Floats,
    node_normal: Floats,
    votes: Floats,
    patch_of: Ints,
    patch_normal: Floats,
    links: Borders,
    contact: Ints,
    first: int,
    end: int,
) -> tuple[Floats, Floats]:
    """Each contact's running means, as `group_means` keeps them, and its number of links."""
    mean, count = np.zeros((end - first, 13), np.float32), np.zeros(end - first, np.float32)
    ends, other_ends, half = links.first, links.second, np.float32(0.5)
    for link in range(len(contact)):
        if not first <= contact[link] < end:
            continue
        i, j, pair = index(ends[link]), index(other_ends[link]), index(contact[link] - first)
        swap = (i ^ j) * (patch_of[i] > patch_of[j])
        i, j = index(i ^ swap), index(j ^ swap)
        span, (x, y, z), (u, v, w) = offset(coord, i, j), row(coord, i), row(coord, j)
        # Mirroring one normal across the link makes creases and thin sheets agree as planes do.
        a, b, along = row(patch_normal, patch_of[i]), row(patch_normal, patch_of[j]), unit(span)
        agreement = np.float32(dot(a, b) - 2 * dot(a, along) * dot(b, along))
        height = abs(dot(span, row(node_normal, i))) + abs(dot(span, row(node_normal, j)))
        seen, marked = votes[i, 0] + votes[j, 0], votes[i, 2] + votes[j, 2]
        measures = (half * (x + u), half * (y + v), half * (z + w)) + span + offset(colour, i, j)
        everything = measures + (agreement, half * height, half * seen, half * marked)
        count[pair] += 1
        share = np.float32(1) / count[pair]
        for c in range(13):
            mean[pair, c] += share * (everything[c] - mean[pair, c])
    return mean, count
