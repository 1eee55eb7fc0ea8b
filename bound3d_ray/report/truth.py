"""The collection against its ground truth: the scores of `evaluate`, and the confusion matrix."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.method.metrics import ObjectScores, Scores, object_scores, score
from bound3d_ray.report.facts import SceneFacts

_MOST_CONFUSED = 40  # classes
_MOST_CAUSES = 20  # scenes for each cell


class Cell(NamedTuple):
    number: int  # as from `metrics.cell_of`
    points: int


class Judged(NamedTuple):
    scores: Scores
    by_scene: dict[str, Scores]
    objects: ObjectScores | None
    columns: list[str]  # the largest classes
    rows: list[tuple[str, list[Cell], int]]  # a true class, its cells with no label last, its size
    causes: dict[int, list[tuple[int, str]]]  # for each cell: points and scene, the most first


def judge(facts: Mapping[str, SceneFacts], classes: list[str]) -> Judged | None:
    size, by_scene = len(classes) + 1, {}
    total, causes = np.zeros((2, size, size), np.int64), defaultdict(list)
    for scene, scene_facts in facts.items():
        if scene_facts.confusions:
            counts, (cells, filled) = np.zeros_like(total), np.transpose(scene_facts.confusions)
            counts.flat[cells] = filled
            total += counts
            by_scene[scene] = score(counts, classes, 1)
            for cell, points in scene_facts.confusions:
                causes[cell].append((points, scene))
    if not by_scene:
        return None
    objects = np.reshape([known.objects for known in facts.values() if known.objects], (-1, 4))
    kept = _largest(total[0])
    rows = [
        (
            classes[row - 1],
            [Cell(row * size + n, int(total[0, row, n])) for n in (*kept, 0)],
            points,
        )
        for row in kept
        if (points := int(total[0, row].sum()))
    ]
    shown = (cell.number for _, cells, _ in rows for cell in cells if cell.points)
    return Judged(
        score(total, classes, len(by_scene)),
        by_scene,
        object_scores(objects.sum(0)) if objects[:, 0].any() else None,
        [classes[column - 1] for column in kept],
        rows,
        {cell: heapq.nlargest(_MOST_CAUSES, causes[cell]) for cell in shown},
    )


def _largest(counts: Ints) -> list[int]:
    """The rows of the classes with most points, true or labelled."""
    size = counts[1:].sum(1) + counts[1:, 1:].sum(0)
    kept = np.argsort(-size, kind="stable")[: min(_MOST_CONFUSED, np.count_nonzero(size))]
    return sorted((kept + 1).tolist())
