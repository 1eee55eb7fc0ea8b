"""One scene of a run: its stored labels, and those of its last round."""

import numpy as np

from bound3d_ray.errors import InputError
from bound3d_ray.method.collection.class_model import SceneModel
from bound3d_ray.method.geometry.nodes import Nodes
from bound3d_ray.method.prepared import PreparedScene
from bound3d_ray.method.propagation.rounds import with_clicks
from bound3d_ray.scans.stored_scene import StoredScene
from bound3d_ray.scene import UNLABELLED, Labels, Origin
from bound3d_ray.training.progress import SceneState, Training
from bound3d_ray.training.sample_table import read_sample


def open_scene(
    training: Training, name: str, state: SceneState
) -> tuple[StoredScene, PreparedScene]:
    store, name = training.sources[state.source].store, state.stored_as or name
    record = store.record(name)
    if not record or record.fingerprint != state.fingerprint:
        raise InputError(f"{store.path('labels', name)}: changed after training began")
    scene = StoredScene(store, record, training.classes, training.settings)
    return scene, scene.prepare(as_labelled=True)


def class_model_for(training: Training, state: SceneState, stored_as: str) -> SceneModel | None:
    """The trees of its store that have not seen the scene."""
    reference = training.sources[state.source].class_model
    return reference and reference.load().for_scene(stored_as, training.with_none())


def last_round(
    training: Training, name: str, stored: Labels, nodes: Nodes, state: SceneState
) -> Labels:
    """The labels in use, for every input point."""
    if not state.round:
        return stored
    last = read_sample(training.store.sample(name, state.round), training.with_none())
    label = np.where(last.label < len(training.classes), last.label, np.int32(UNLABELLED))
    # The other points of a click's cell take its class, but are no clicks themselves.
    origin = np.where(last.origin == Origin.CLICK, np.uint8(Origin.RAY), last.origin)
    labels = stored._replace(
        label=nodes.at_points(label, UNLABELLED),
        confidence=nodes.at_points(last.confidence, 0),
        origin=nodes.at_points(origin, Origin.NONE),
        round=nodes.at_points(last.round, 0),
    )
    clicks = np.flatnonzero(stored.origin == Origin.CLICK)
    return with_clicks(labels, clicks, stored.label[clicks])
