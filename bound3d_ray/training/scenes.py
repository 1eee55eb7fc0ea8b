"""One scene of a run: its first round from the stored labels, and its last one back."""

from typing import Any, NamedTuple

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.errors import InputError
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.prepared import PreparedScene
from bound3d_ray.method.propagation.regions import arrival_rate
from bound3d_ray.method.propagation.rounds import with_clicks
from bound3d_ray.method.unwanted import unwanted
from bound3d_ray.scans.stored_scene import StoredScene
from bound3d_ray.scene import UNLABELLED, Labels, Origin
from bound3d_ray.training.inputs import Sample, describe
from bound3d_ray.training.progress import SceneState, Training
from bound3d_ray.training.sample_table import encode_sample, read_sample


class FirstRound(NamedTuple):
    state: SceneState
    class_counts: Ints


def open_scene(training: Training, name: str, key: str) -> tuple[StoredScene, PreparedScene]:
    record = training.source.record(name)
    if not record or record.fingerprint != key:
        raise InputError(f"{training.source.path('labels', name)}: changed after training began")
    scene = StoredScene(training.source, record, training.classes, training.settings)
    return scene, scene.prepare(as_labelled=True)


def write_first_round(training: Training, name: str, key: str) -> FirstRound:
    """Writes round 0: the stored labels on the thinned points."""
    scene, (graph, boundaries) = open_scene(training, name, key)
    labels = scene.labels
    point = np.empty(len(graph.coord) + 1, np.int64)  # the last takes the points passed over
    for points in (np.arange(len(labels.label)), scene.labels.clicks()[0]):
        point[graph.node_of_point[points]] = points
    colour = training.settings.model.colour and scene.cloud.has_colour()
    surface = describe(graph, boundaries, colour)
    origin = np.where(unwanted(labels), np.uint8(Origin.UNWANTED), labels.origin)
    columns: tuple[Any, ...] = labels._replace(origin=origin)[:-1]
    sample = Sample(surface, *(column[point[:-1]] for column in columns))
    training.store.fence.put(
        training.store.sample(name, 0), encode_sample(sample, training.classes)
    )
    rate = arrival_rate(sample.label != UNLABELLED, np.isfinite(sample.boundary_distance))
    # Under full supervision nothing was propagated, and nothing is to be.
    state = SceneState(
        key, colour, [rate], bool(scene.record.arrival_rates and scene.record.labelled)
    )
    return FirstRound(state, np.bincount(sample.label + 1, minlength=len(training.classes) + 1)[1:])


def last_round(training: Training, scene: StoredScene, graph: Graph, state: SceneState) -> Labels:
    """The labels in use, for every input point."""
    if not state.round:
        return scene.labels
    last = read_sample(training.store.sample(scene.record.scene, state.round), training.classes)
    # The other points of a click's cell take its class, but are no clicks themselves.
    origin = np.where(last.origin == Origin.CLICK, np.uint8(Origin.RAY), last.origin)
    labels = scene.labels._replace(
        label=graph.at_points(last.label, UNLABELLED),
        confidence=graph.at_points(last.confidence, 0),
        origin=graph.at_points(origin, Origin.NONE),
        round=graph.at_points(last.round, 0),
    )
    return with_clicks(labels, *scene.labels.clicks())
