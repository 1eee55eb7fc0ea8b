"""The ever larger regions that each patch lies in, and the patches next to it."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.beliefs import Groups
from bound3d_ray.method.geometry.grid import hash_cells
from bound3d_ray.method.geometry.groups import group_members
from bound3d_ray.method.geometry.merging import (
    Borders,
    Regions,
    join_borders,
    mean_score,
    merge_regions,
)

_MERGE_LIMITS = (0.25, 0.45, 0.7)  # of the mean root of the crossing costs along a border
_CELL, _LONGEST_BORDER = 0.4, 0.5  # metres
_FAINT_COST = 0.02

# The rows of `group_of`. The first four are regions.
SURFACE, SMALL, MEDIUM, LARGE, CELL, NEIGHBOURS = range(6)
REGION_LEVELS = LARGE + 1


class Hierarchy(NamedTuple):
    groups: Groups  # of patches, level after level
    group_of: Ints  # (6, P)
    region_area: Floats  # (REGION_LEVELS, P)

    def neighbours(self) -> Groups:
        """One group for each patch, weighted by how easy each border is to cross."""
        return self.groups._replace(start=self.groups.start[self.group_of[NEIGHBOURS, 0] :])


def build_hierarchy(boundaries: Boundaries) -> Hierarchy:
    area, first, second = boundaries.area, boundaries.first, boundaries.second
    patches, cells = np.arange(len(area), dtype=np.int32), hash_cells(boundaries.centre, _CELL)[1]
    levels = [boundaries.surface_of, *_merged_regions(boundaries), cells, patches]
    offsets = np.cumsum([0, *(level.max() + 1 for level in levels)])
    group_of = (np.stack(levels) + offsets[:-1, None]).astype(np.int32)
    side = np.sqrt(area).clip(max=_LONGEST_BORDER)
    ease = 1 / (boundaries.cost + np.float32(_FAINT_COST))
    around = group_of[NEIGHBOURS]
    group = np.concatenate([*group_of[:NEIGHBOURS], around[first], around[second]])
    member = np.concatenate([*[patches] * NEIGHBOURS, second, first])
    weight = np.concatenate([*[area] * NEIGHBOURS, side[second] * ease, side[first] * ease])
    total = np.bincount(group, weight, offsets[-1]).astype(np.float32)
    start, order = group_members(group, offsets[-1])
    groups = Groups(start, member[order], (weight / total[group])[order])
    return Hierarchy(groups, group_of, total[group_of[:REGION_LEVELS]])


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
