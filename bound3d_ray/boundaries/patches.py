"""Cuts a cloud into patches: connected pieces of one plane and one colour."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, kernel
from bound3d_ray.geometry.graph import CLOSE_NEIGHBOURS, Graph
from bound3d_ray.geometry.groups import group_means
from bound3d_ray.geometry.merging import Borders, Regions, join_borders, merge_regions
from bound3d_ray.geometry.normals import least_axis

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
    count = len(graph.coord)
    nodes = np.arange(count, dtype=np.int32)
    ends = np.repeat(nodes, CLOSE_NEIGHBOURS), graph.neighbours[:, :CLOSE_NEIGHBOURS].ravel()
    links = join_borders(Borders(*ends, np.ones((len(ends[0]), 1), np.float32)), nodes, count)[0]
    # The normal's outer product can be averaged although its sign is not known yet.
    outer = normal[:, [0, 1, 2, 0, 0, 1]] * normal[:, [0, 1, 2, 1, 2, 2]]
    regions = Regions(np.ones(count, np.float32), np.hstack([graph.coord, graph.colour, outer]))
    merged = merge_regions(regions, links, _added_variance, [contrast])
    size, mean = merged.regions
    _, area = group_means(graph.coord, graph.spacing**2, merged.region_of, len(size))
    return Patches(
        merged.region_of, mean[:, :3].copy(), _main_axes(mean), mean[:, 3:6].copy(), area
    )


@kernel
def _added_variance(regions: Regions, borders: Borders) -> Floats:
    size, mean = regions
    first, second, length = borders
    score = np.empty(len(first), np.float32)
    for border in range(len(first)):
        a, b = first[border], second[border]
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
    return score


@kernel
def _main_axes(mean: Floats) -> Floats:
    normal = np.empty((len(mean), 3), np.float32)
    for p in range(len(mean)):
        xx, yy, zz = 1.0 - mean[p, 6], 1.0 - mean[p, 7], 1.0 - mean[p, 8]
        xy, xz, yz = 0.0 - mean[p, 9], 0.0 - mean[p, 10], 0.0 - mean[p, 11]
        normal[p, 0], normal[p, 1], normal[p, 2], _ = least_axis(xx, xy, xz, yy, yz, zz)
    return normal
