"""Nodes joined to their neighbours: what the method works on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints, index, inlined, kernel
from bound3d_ray.errors import InputError
from bound3d_ray.method.geometry.neighbours import FARTHEST_NEIGHBOUR, nearest_neighbours
from bound3d_ray.method.geometry.nodes import Nodes, voxel_downsample
from bound3d_ray.method.geometry.vectors import dot, offset
from bound3d_ray.settings import CloudSettings
from bound3d_ray.threads import by_rows

CLOSE_NEIGHBOURS = 6  # the nearest few, which touch a node rather than merely surround it


@dataclass(frozen=True)
class Graph(Nodes):
    neighbours: Ints  # (M, K) nearest first
    spacing: Floats  # (M,) the side of the square of surface that a node stands for


def build_graph(coord: Floats, colour: Bytes | None, settings: CloudSettings) -> Graph:
    return connect(voxel_downsample(coord, colour, settings.voxel), settings)


def connect(
    nodes: Nodes,
    settings: CloudSettings,
    search: Callable[[Floats, int, float, float], Ints] = nearest_neighbours,
) -> Graph:
    first_radius = 1.1 * settings.voxel * settings.neighbours**0.5
    neighbours = search(nodes.coord, settings.neighbours, first_radius, FARTHEST_NEIGHBOUR)
    if np.mean(neighbours[:, 3] == np.arange(len(neighbours))) > 0.5:
        raise InputError(
            f"most points have almost no neighbour within {FARTHEST_NEIGHBOUR} units: "
            "the scan is not in metres (scans.units names others), or too sparse to show surfaces"
        )
    spacing = by_rows(_spacing, len(neighbours), nodes.coord, neighbours, settings.voxel / 4)
    return Graph(**vars(nodes), neighbours=neighbours, spacing=spacing)


@kernel
def _spacing(coord: Floats, neighbours: Ints, least: float, first: int, end: int) -> Floats:
    spacing = np.empty(end - first, np.float32)
    for i in range(first, end):
        count = neighbours.shape[1]
        while count > 1 and neighbours[i, count - 1] == i:
            count -= 1
        reach = offset(coord, i, neighbours[i, count - 1])
        spacing[i - first] = max(np.sqrt(np.pi * dot(reach, reach) / neighbours.shape[1]), least)
    return spacing


def dissent(label: Ints, neighbours: Ints) -> Floats:
    """The share of each node's close neighbours that have another class."""
    return by_rows(_dissent, len(label), label, neighbours, weight=0.1)


@kernel
def _dissent(label: Ints, neighbours: Ints, first: int, end: int) -> Floats:
    share = np.empty(end - first, np.float32)
    for i in range(first, end):
        others = 0
        for slot in range(CLOSE_NEIGHBOURS):
            others += label[neighbours[i, slot]] != label[i]
        share[i - first] = others / CLOSE_NEIGHBOURS
    return share


@kernel
def connected(count: int, first: Ints, second: Ints) -> Ints:
    """For each of `count` items, the lowest that a chain of links leads to."""
    root = np.arange(count).astype(np.int32)
    for link in range(len(first)):
        ends = _root_of(root, first[link]), _root_of(root, second[link])
        root[max(ends)] = min(ends)
    for i in range(count):
        root[i] = root[root[i]]
    return root


@inlined
def _root_of(root: Ints, node: int) -> int:
    node = index(node)
    while root[node] != node:
        root[node] = root[root[node]]
        node = index(root[node])
    return node
