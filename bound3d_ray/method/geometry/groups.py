"""Reductions over items that carry a group number."""

import numpy as np

from bound3d_ray.arrays import Floats, Ints, index, kernel


@kernel
def group_members(group: Ints, count: int) -> tuple[Ints, Ints]:
    """A stable counting sort: group `g` holds `order[start[g]:start[g + 1]]`."""
    start = np.zeros(count + 2, np.int32)
    for i in range(len(group)):
        start[index(group[i]) + 2] += 1
    for g in range(count):
        start[g + 2] += start[g + 1]
    order = np.empty(len(group), np.int32)
    for i in range(len(group)):
        after = index(group[i]) + 1
        order[index(start[after])] = i
        start[after] += 1
    return start[:-1], order


@kernel
def group_means(values: Floats, weight: Floats, group: Ints, count: int) -> tuple[Floats, Floats]:
    """Each group's weighted mean row of `values` (N, C), and its total weight."""
    mean = np.zeros((count, values.shape[1]), np.float32)
    total = np.zeros(count, np.float32)
    for i in range(len(group)):
        g = index(group[i])
        total[g] += weight[i]
        # A running mean keeps float32 exact enough far from the origin, where a sum would not be.
        share = weight[i] / total[g]
        for c in range(values.shape[1]):
            mean[g, c] += share * (values[i, c] - mean[g, c])
    return mean, total


def least_of_each(group: Ints, value: Floats) -> Ints:
    """The index of the least value in each group that occurs; the first where they tie."""
    order = np.lexsort((value, group))
    return order[np.unique(group[order], return_index=True)[1]]


@kernel
def first_of_each(group: Ints) -> Ints:
    """The index at which each group first occurs, for those that do."""
    first = np.full(group.max() + 1 if len(group) else 0, -1, np.int64)
    for i in range(len(group) - 1, -1, -1):
        first[group[i]] = i
    return first[first >= 0]
