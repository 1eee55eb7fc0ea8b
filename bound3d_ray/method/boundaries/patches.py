"""Cuts a cloud into patches: connected pieces of one plane and one colour."""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints, index, kernel
from bound3d_ray.method.geometry.graph import CLOSE_NEIGHBOURS, Graph
from bound3d_ray.method.geometry.groups import group_means
from bound3d_ray.method.geometry.merging import Borders, choose_groups, join_borders
from bound3d_ray.method.geometry.normals import least_axis
from bound3d_ray.method.geometry.vectors import row
from bound3d_ray.threads import by_rows, in_spans, together

# What a difference weighs, squared, against a turn of the normal by one radian.
_LIGHTNESS_WEIGHT = 3.2
_HUE_WEIGHT = 9.0
_OFFSET_WEIGHT = 2500.0
_TURN_WEIGHT = 1.0


class Patches(NamedTuple):
    of_node: Ints  # (M,)
    centre: Floats  # (P, 3)
    normal: Floats  # (P, 3)
    colour: Floats  # (P, 3)
    area: Floats  # (P,) square metres


def find_patches(graph: Graph, normal: Floats, contrast: float) -> Patches:
    """Merges nodes while the variance that it adds, per length of border, is below `contrast`."""
    mutual = by_rows(_mutual, len(normal), graph.neighbours, weight=0.2)
    borders, mean = together(
        partial(_close_links, graph.neighbours, mutual),
        partial(_traits, graph.coord, graph.colour, normal),
    )
    size, groups = np.ones(len(normal), np.float32), list[Ints]()
    # `merge_regions` without its history, which at one region a node would double a scan's memory.
    while True:
        group, count = _next_groups(size, mean, borders, contrast)
        if count == len(group):
            break
        if groups:
            (mean, size), borders = together(
                partial(group_means, mean, size, group, count),
                partial(_joined, borders, group, count),
            )
        else:  # in turn, since the first round sets a large scan's peak memory
            mean, size = group_means(mean, size, group, count)
            borders = _joined(borders, group, count)
        groups.append(group)
    of_node = reduce(np.ndarray.take, reversed(groups), group)
    _, area = group_means(graph.coord, graph.spacing**2, of_node, len(size))
    return Patches(of_node, mean[:, :3].copy(), _main_axes(mean), mean[:, 3:6].copy(), area)


def _next_groups(size: Floats, mean: Floats, borders: Borders, limit: float) -> tuple[Ints, int]:
    score = np.empty(len(borders.first), np.float32)
    in_spans(_added_variance, len(score), size, mean, borders, score, weight=0.2)
    return choose_groups(borders, score, size, limit)[:2]


def _joined(borders: Borders, group: Ints, count: int) -> Borders:
    return join_borders(borders, group, count)[0]


@kernel
def _traits(coord: Floats, colour: Floats, normal: Floats) -> Floats:
    """The normal's outer product can be averaged although its sign is not known yet."""
    traits = np.empty((len(coord), 12), np.float32)
    for i in range(len(coord)):
        x, y, z = row(normal, i)
        of_node = row(coord, i) + row(colour, i) + (x * x, y * y, z * z, x * y, x * z, y * z)
        for c in range(12):
            traits[i, c] = of_node[c]
    return traits


@kernel
def _mutual(neighbours: Ints, first: int, end: int) -> Bytes:
    """For each node, a bit for each close neighbour that lists it in return."""
    mutual = np.empty(end - first, np.uint8)
    for i in range(first, end):
        both = 0
        for slot in range(CLOSE_NEIGHBOURS):
            j, back = index(neighbours[i, slot]), False
            for other in range(CLOSE_NEIGHBOURS):
                back |= neighbours[j, other] == i
            both |= back << slot
        mutual[i - first] = both
    return mutual


@kernel
def _close_links(neighbours: Ints, mutual: Bytes) -> Borders:
    """Each pair of close nodes once, by its lower node; of length 2 if both list the other."""
    count = len(neighbours)
    start = np.zeros(count + 2, np.int32)
    for i in range(count):
        for slot in range(CLOSE_NEIGHBOURS):
            j, back = index(neighbours[i, slot]), mutual[i] >> slot & 1
            start[min(i, j) + 2] += (j > i) | (back == 0)
    for i in range(count):
        start[i + 2] += start[i + 1]
    total = start[count + 1]
    first, second = np.empty(total + 1, np.int32), np.empty(total + 1, np.int32)
    length = np.empty((total + 1, 1), np.float32)
    for i in range(count):
        for slot in range(CLOSE_NEIGHBOURS):
            j, back = index(neighbours[i, slot]), mutual[i] >> slot & 1
            counted = (j > i) | (back == 0)
            place = index(start[min(i, j) + 1] if counted else total)
            first[place], second[place], length[place, 0] = min(i, j), max(i, j), 1 + back
            start[min(i, j) + 1] += counted
    return Borders(first[:total], second[:total], length[:total])


@kernel
def _added_variance(
    size: Floats, mean: Floats, borders: Borders, score: Floats, begin: int, end: int
) -> None:
    first, second, length = borders
    for border in range(begin, end):
        a, b = index(first[border]), index(second[border])
        x, y, z = mean[a, 0] - mean[b, 0], mean[a, 1] - mean[b, 1], mean[a, 2] - mean[b, 2]
        contrast = _LIGHTNESS_WEIGHT * (mean[a, 3] - mean[b, 3]) ** 2
        contrast += _HUE_WEIGHT * ((mean[a, 4] - mean[b, 4]) ** 2 + (mean[a, 5] - mean[b, 5]) ** 2)
        share = size[a] / (size[a] + size[b])
        products = (x * x, y * y, z * z, x * y, x * z, y * z)
        turn = height = np.float32(0)
        for c in range(6):
            change, times = mean[a, 6 + c] - mean[b, 6 + c], np.float32(1 + c // 3)
            turn += times * change * change
            height += times * products[c] * (mean[b, 6 + c] + share * change)
        contrast += _TURN_WEIGHT * turn + _OFFSET_WEIGHT * abs(height)
        score[border] = share * size[b] * contrast / length[border, 0]


@kernel
def _main_axes(mean: Floats) -> Floats:
    normal = np.empty((len(mean), 3), np.float32)
    for p in range(len(mean)):
        xx, yy, zz = 1.0 - mean[p, 6], 1.0 - mean[p, 7], 1.0 - mean[p, 8]
        xy, xz, yz = 0.0 - mean[p, 9], 0.0 - mean[p, 10], 0.0 - mean[p, 11]
        normal[p, 0], normal[p, 1], normal[p, 2], _ = least_axis(xx, xy, xz, yy, yz, zz)
    return normal
