"""Writes a scene's labels, picture and record, for `label`, `train` and `predict` alike."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.formats.label_table import encode_labels
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.objects.find import NO_NAMES, Named, find_objects
from bound3d_ray.method.review.purity import scene_purity
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.method.unwanted import unwanted, without_unwanted
from bound3d_ray.pipelines.plan import Run
from bound3d_ray.render.picture import draw_labels
from bound3d_ray.scene import NONE, UNLABELLED, Cloud, Labels
from bound3d_ray.store.label_store import FORMAT_VERSION
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.threads import together


class Result(NamedTuple):
    graph: Graph
    boundaries: Boundaries
    labels: Labels
    classes: list[str]  # what the labels index


def write_result(
    run: Run, record: SceneRecord, cloud: Cloud, result: Result, named: Named = NO_NAMES
) -> SceneRecord:
    """Returns `record` with the labels' counts and size, and the time that writing took."""
    graph, boundaries, labels, classes = result
    watch = Stopwatch(record.seconds)
    labels, classes = _with_present_classes(labels, classes)
    draw = partial(draw_labels, graph, boundaries, labels, classes, run.classes)
    if NONE not in run.classes:
        labels, classes = _with_present_classes(without_unwanted(labels, classes)[0], classes)

    def timed(stage: str, work: Callable[[], Any]) -> Any:
        with watch(stage):
            return work()

    objects, picture = together(
        partial(timed, "objects", partial(find_objects, graph, boundaries, labels, named)),
        partial(timed, "write", draw if run.pictures else lambda: None),
    )

    def table(rows: slice) -> bytes:
        taken = cloud.take(rows), labels.take(rows)
        return encode_labels(*taken, classes, FORMAT_VERSION, objects[rows])

    with watch("write"):
        surface = table(slice(record.points, None)) if record.samples else None
        record = run.store.write_labels(record, table(slice(record.points)), picture, surface)
    of_rows, class_of = labels.take(slice(record.points)), np.full(objects.max() + 2, UNLABELLED)
    class_of[objects] = labels.label

    def by_class(label: Ints) -> dict[str, int]:
        counts = np.bincount(label + 1, minlength=len(classes) + 1)[1:]
        return dict(zip(classes, counts.tolist(), strict=True))

    record = replace(
        record,
        estimated_purity=scene_purity(labels) if run.is_calibrated else None,
        labelled=by_class(of_rows.label),
        objects=by_class(class_of),
        unwanted=int(np.count_nonzero(unwanted(of_rows))),
        seconds={stage: round(seconds, 4) for stage, seconds in watch.seconds.items()},
    )
    return run.store.write_record(record)


def _with_present_classes(labels: Labels, classes: list[str]) -> tuple[Labels, list[str]]:
    is_present = np.bincount(labels.label + 1, minlength=len(classes) + 1)[1:] > 0
    among_present = np.append(np.cumsum(is_present) - 1, UNLABELLED).astype(np.int32)
    return labels._replace(label=among_present[labels.label]), list(compress(classes, is_present))
