"""The ever larger regions that each patch lies in, and the patches next to it."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.beliefs import Groups
from bound3d_ray.method.geometry.groups import group_members
from bound3d_ray.method.geometry.merging import (
    Borders,
    Regions,
    join_borders,
    mean_score,
    merge_regions,
)

_MERGE_LIMITS = (0.25, 0.45, 0.7)  # of the mean root of the crossing costs along a border
_LONGEST_BORDER = 0.5  # metres
_FAINT_COST = 0.02

REGION_LEVELS = 1 + len(_MERGE_LIMITS)


class Hierarchy(NamedTuple):
    groups: Groups  # of patches: all the regions, and then each patch's neighbours
    group_of: Ints  # (REGION_LEVELS + 1, P): surface, merged regions, neighbours
    region_area: Floats  # (REGION_LEVELS, P)


def build_hierarchy(boundaries: Boundaries) -> Hierarchy:
    area, first, second = boundaries.area, boundaries.first, boundaries.second
    levels = [boundaries.surface_of, *_merged_regions(boundaries), np.arange(len(area))]
    offsets = np.cumsum([0, *(level.max() + 1 for level in levels)])
    group_of = (np.stack(levels) + offsets[:-1, None]).astype(np.int32)
    side = np.sqrt(area).clip(max=_LONGEST_BORDER)
    ease = 1 / (boundaries.cost + np.float32(_FAINT_COST))
    patches = np.tile(np.arange(len(area), dtype=np.int32), REGION_LEVELS)
    group = np.concatenate([*group_of[:-1], group_of[-1][first], group_of[-1][second]])
    member = np.concatenate([patches, second, first])
    weight = np.concatenate([area[patches], side[second] * ease, side[first] * ease])
    total = np.bincount(group, weight, offsets[-1]).astype(np.float32)
    start, order = group_members(group, offsets[-1])
    groups = Groups(start, member[order], (weight / total[group])[order])
    return Hierarchy(groups, group_of, total[group_of[:-1]])


def _merged_regions(boundaries: Boundaries) -> list[Ints]:
    """Average linkage. A border's length is not stored, so the smaller patch's side stands in."""
    area, first, second = boundaries.area, boundaries.first, boundaries.second
    length = np.sqrt(np.minimum(area[first], area[second]))
    sums = np.column_stack([length, length * np.sqrt(boundaries.cost.clip(max=4))])
    regions = Regions(area, np.zeros((len(area), 0), np.float32))
    borders, levels = Borders(first, second, sums), list[Ints]()
    merged_into: Ints = np.arange(len(area), dtype=np.int32)
    for limit in _MERGE_LIMITS:
        borders = join_borders(borders, merged_into, len(regions.size))[0]
        merged_into, regions, *_ = merge_regions(regions, borders, mean_score, [limit])
        levels.append(merged_into[levels[-1]] if levels else merged_into)
    return levels
