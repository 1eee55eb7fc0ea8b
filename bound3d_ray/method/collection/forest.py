"""Extremely randomised trees over features that are bytes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints, index, inlined, kernel
from bound3d_ray.method.collection.beliefs import Beliefs, Groups, group_beliefs
from bound3d_ray.method.geometry.grid import scramble
from bound3d_ray.threads import joined, together

_TRIES = 8  # random splits that a node chooses from
_LEAST_SPLIT = 3  # examples
_LANES = 16  # rows that descend a tree side by side, which hides the wait for each node
_BLOCK = 4096  # rows whose votes are in memory at once


class Forest(NamedTuple):
    """A node is (class << 16 | feature << 8 | threshold, child).

    A row goes on to `child`, or to `child + 1` if its feature is above the threshold. A leaf is its
    own child, with a threshold that nothing exceeds.
    """

    nodes: Ints  # (N, 2)
    roots: Ints  # (folds, trees): the trees of a fold have not seen its examples


def fit_forest(
    features: Bytes, label: Ints, weight: Floats, fold: Ints, trees: int, draws: int, seed: int
) -> Forest:
    """Each tree takes `draws` examples by their `weight`. A lone fold's trees see all of them."""
    folds, by_class = int(fold.max()) + 1, np.argsort(label, kind="stable")
    growths = []
    for left_out in range(folds):
        rows = by_class[(fold[by_class] != left_out) | (folds == 1)]
        examples = features, label, rows, np.cumsum(weight[rows], dtype=np.float64), draws
        numbers = range(left_out * trees, (left_out + 1) * trees)
        growths += [partial(_grow_tree, *examples, seed << 31 | number) for number in numbers]
    grown = together(*growths)
    roots = np.cumsum([0, *map(len, grown[:-1])], dtype=np.int32)
    for nodes, root in zip(grown, roots, strict=True):
        nodes[:, 1] += root
    return Forest(np.concatenate(grown), roots.reshape(folds, trees))


def is_sound(forest: Forest, features: int, classes: int) -> bool:
    """Whether each descent stays inside the arrays and ends at a leaf with one of the classes."""
    nodes, roots = forest
    if any(part.dtype != np.int32 or part.ndim != 2 or not part.size for part in forest):
        return False
    if nodes.shape[1] != 2 or roots.min() < 0 or roots.max() >= len(nodes):
        return False
    (test, child), number = nodes.T, np.arange(len(nodes))
    is_leaf = (child == number) & (test & 255 == 255)
    descends = (number < child) & (child < len(nodes) - 1)
    in_range = (test >= 0) & (test >> 16 < classes) & (test >> 8 & 255 < features)
    return bool((in_range & (is_leaf | descends)).all())


def forest_votes(nodes: Ints, roots: Ints, features: Bytes, classes: int) -> Beliefs:
    """The shares of the trees at `roots` that vote for each row's likeliest classes."""

    def votes(block: Bytes) -> Beliefs:
        leaves = _leaf_classes(nodes, roots, block)
        rows, share = np.arange(len(block) + 1, dtype=np.int32), np.float32(1 / len(roots))
        each_alone = Groups(rows, rows[:-1], np.full(len(block), share))
        return group_beliefs(
            Beliefs(leaves, np.ones(leaves.shape, np.float32)), each_alone, classes
        )

    blocks = np.array_split(features, len(features) // _BLOCK + 1)
    return joined(together(*(partial(votes, block) for block in blocks)))


@kernel
def draw_by_weight(cumulative: Floats, draws: int, stream: int) -> tuple[Ints, Ints]:
    """One draw from each equal part of the `cumulative` weight: the rows drawn, and how often."""
    rows, times = np.empty(draws, np.int32), np.zeros(draws, np.int32)
    count, row, stream = 0, 0, scramble(stream) << 31
    for draw in range(draws if len(cumulative) else 0):
        mark = (draw + scramble(stream + draw) / 2**31) / draws * cumulative[-1]
        while cumulative[row] <= mark and row < len(cumulative) - 1:
            row += 1
        count += count == 0 or rows[count - 1] != row
        rows[count - 1] = row
        times[count - 1] += 1
    return rows[:count], times[:count]


@kernel
def _grow_tree(
    features: Bytes, label: Ints, rows: Ints, cumulative: Floats, draws: int, stream: int
) -> Ints:
    """`rows` come class by class and stay so in every node, so no step depends on the classes."""
    drawn, weight = draw_by_weight(cumulative, draws, stream)
    rows, width = rows[drawn], features.shape[1]
    columns, label = np.ascontiguousarray(features[rows].T), label[rows]
    order, spare = np.arange(len(rows), dtype=np.int32), np.empty(len(rows), np.int32)
    values, weights = np.empty(len(rows), np.uint8), np.empty(len(rows), np.int32)
    class_end, class_weight = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    nodes, spans = np.empty((2 * len(rows), 2), np.int32), np.empty((2 * len(rows), 2), np.int32)
    spans[0, 0], spans[0, 1] = 0, len(rows)
    node, count, stream = 0, 1, scramble(~stream) << 31
    while node < count:
        begin, size = spans[node, 0], spans[node, 1] - spans[node, 0]
        present, previous = 0, -1
        for i in range(size):
            example = index(order[index(begin + i)])
            if label[example] != previous:
                class_weight[present], previous = 0, label[example]
                present += 1
            weights[i], class_end[present - 1] = weight[example], i + 1
            class_weight[present - 1] += weight[example]
        best_score, feature, threshold = 0.0, 0, 255
        for _ in range(_TRIES if present > 1 and size >= _LEAST_SPLIT else 0):
            stream += 2
            tried, low, high = index(scramble(stream) * width >> 31), 255, 0
            for i in range(size):
                values[i] = columns[tried, index(order[index(begin + i)])]
                low, high = min(low, int(values[i])), max(high, int(values[i]))
            if low < high:
                cut = low + (scramble(stream + 1) * (high - low) >> 31)
                score = _gini_score(values, weights, class_end, class_weight, present, cut)
                if score > best_score:
                    best_score, feature, threshold = score, tried, cut
        if best_score == 0:
            commonest = order[begin + class_end[class_weight[:present].argmax()] - 1]
            nodes[node, 0], nodes[node, 1] = label[commonest] << 16 | 255, node
        else:
            middle, above = begin, 0
            for i in range(size):
                example = index(order[index(begin + i)])
                order[index(middle)] = spare[index(above)] = example
                middle += columns[feature, example] <= threshold
                above += columns[feature, example] > threshold
            for i in range(above):
                order[middle + i] = spare[i]
            nodes[node, 0], nodes[node, 1] = feature << 8 | threshold, count
            spans[count, 0], spans[count, 1] = begin, middle
            spans[count + 1, 0], spans[count + 1, 1] = middle, begin + size
            count += 2
        node += 1
    return nodes[:count].copy()


@inlined
def _gini_score(
    values: Bytes, weights: Ints, class_end: Ints, class_weight: Ints, present: int, cut: int
) -> float:
    """Higher for a split that leaves less Gini impurity."""
    begin = left = right = left_squares = right_squares = 0
    for place in range(present):
        below = 0
        for i in range(begin, class_end[place]):
            below += weights[index(i)] * (values[index(i)] <= cut)
        above, begin = class_weight[place] - below, class_end[place]
        left, left_squares = left + below, left_squares + below * below
        right, right_squares = right + above, right_squares + above * above
    return left_squares / left + right_squares / right


@kernel
def _leaf_classes(nodes: Ints, roots: Ints, features: Bytes) -> Ints:
    leaves, at = np.empty((len(features), len(roots)), np.int32), np.empty(_LANES, np.int32)
    for tree in range(len(roots)):
        for first in range(0, len(features), _LANES):
            lanes, moved = min(_LANES, len(features) - first), True
            at[:] = roots[tree]
            while moved:
                moved = False
                for lane in range(lanes):
                    node = index(at[lane])
                    test = nodes[node, 0]
                    above = features[index(first + lane), test >> 8 & 255] > (test & 255)
                    at[lane] = nodes[node, 1] + above
                    moved |= nodes[node, 1] != node
            for lane in range(lanes):
                leaves[first + lane, tree] = nodes[index(at[lane]), 0] >> 16
    return leaves
