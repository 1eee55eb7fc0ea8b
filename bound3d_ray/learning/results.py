"""Writes the labels that a network shaped, in the form that `label` writes its own."""

from dataclasses import replace

import numpy as np

from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.formats.label_table import encode_labels
from bound3d_ray.geometry.graph import Graph
from bound3d_ray.labelling.jobs import Run
from bound3d_ray.report.picture import draw_labels
from bound3d_ray.scene import UNLABELLED, Cloud, Labels
from bound3d_ray.store.label_store import FORMAT_VERSION, SceneRecord


def write_result(
    run: Run,
    record: SceneRecord,
    cloud: Cloud,
    graph: Graph,
    boundaries: Boundaries,
    labels: Labels,
) -> SceneRecord:
    """`labels` index the run's classes. Returns `record` with their counts and size."""
    counts = np.bincount(labels.label + 1, minlength=len(run.classes) + 1)[1:]
    present = np.flatnonzero(counts)
    classes = [run.classes[index] for index in present]
    among_present = np.append(np.cumsum(counts > 0) - 1, UNLABELLED).astype(np.int32)
    labels = labels._replace(label=among_present[labels.label])
    table = encode_labels(cloud, labels, classes, FORMAT_VERSION)
    picture = draw_labels(graph, boundaries, labels, classes, run.classes) if run.pictures else None
    run.store.write_labels(record.scene, table, picture)
    labelled = dict(zip(classes, counts[present].tolist(), strict=True))
    record = replace(record, labels_bytes=len(table), labelled=labelled)
    run.store.write_record(record)
    return record
