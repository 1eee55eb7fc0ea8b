"""Writes a scene's labels, picture and record, for `label`, `train` and `predict` alike."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bound3d_ray.formats.label_table import encode_labels
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.review.purity import scene_purity
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.pipelines.plan import Run
from bound3d_ray.render.picture import draw_labels
from bound3d_ray.scene import UNLABELLED, Cloud, Labels
from bound3d_ray.store.label_store import FORMAT_VERSION
from bound3d_ray.store.records import SceneRecord


class Result(NamedTuple):
    graph: Graph
    boundaries: Boundaries
    labels: Labels
    classes: list[str]  # what the labels index


def write_result(run: Run, record: SceneRecord, cloud: Cloud, result: Result) -> SceneRecord:
    """Returns `record` with the labels' counts and size, and the time that writing took."""
    graph, boundaries, labels, classes = result
    watch = Stopwatch(record.seconds)
    with watch("write"):
        counts = np.bincount(labels.label + 1, minlength=len(classes) + 1)[1:]
        present = np.flatnonzero(counts)
        classes = [classes[index] for index in present]
        among_present = np.append(np.cumsum(counts > 0) - 1, UNLABELLED).astype(np.int32)
        labels = labels._replace(label=among_present[labels.label])
        table = encode_labels(cloud, labels, classes, FORMAT_VERSION)
        picture = (
            draw_labels(graph, boundaries, labels, classes, run.classes) if run.pictures else None
        )
        record = run.store.write_labels(record, table, picture)
        # A network's confidence is not calibrated.
        is_calibrated = run.store.command == "label" or run.class_model
        purity = scene_purity(labels) if is_calibrated else None
    record = replace(
        record,
        estimated_purity=purity,
        labelled=dict(zip(classes, counts[present].tolist(), strict=True)),
        seconds={stage: round(seconds, 4) for stage, seconds in watch.seconds.items()},
    )
    return run.store.write_record(record)
