"""What a scene's stored labels teach: round 0 for the network, and examples for the forests."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.method.collection.features import describe_patches
from bound3d_ray.method.collection.unclaimed import NO_CLAIM, unclaimed_patches
from bound3d_ray.method.geometry.nodes import spokesmen
from bound3d_ray.method.propagation.regions import arrival_rate
from bound3d_ray.method.unwanted import unwanted
from bound3d_ray.scene import UNLABELLED, Origin
from bound3d_ray.training.forest_examples import ForestExamples, forest_examples
from bound3d_ray.training.inputs import Sample, describe
from bound3d_ray.training.progress import SceneState, Training
from bound3d_ray.training.sample_table import encode_sample
from bound3d_ray.training.scenes import class_model_for, open_scene


class FirstRound(NamedTuple):
    state: SceneState
    nodes: int
    class_counts: Ints  # of nodes, by the training's classes `with_none`
    has_unwanted: bool  # whether some of its `none` was clicked
    examples: ForestExamples | None


def write_first_round(
    training: Training, name: str, state: SceneState, copies: int | None = None
) -> FirstRound:
    """Of the `state`, it needs only where the labels are. With `copies`, it gives examples."""
    scene, prepared = open_scene(training, name, state)
    graph, boundaries = prepared
    stored, classes, record = scene.labels, training.with_none(), scene.record
    patches, is_unwanted = describe_patches(graph, boundaries), unwanted(stored)
    is_none = is_unwanted
    # Under full supervision nothing was propagated, and nothing is to be.
    was_spread = bool(record.arrival_rates)
    model = class_model_for(training, state, record.scene)
    if (
        model
        and classes != training.classes
        and (was_spread or record.corrects or not record.clicks)
    ):
        unclaimed = unclaimed_patches(model, patches, boundaries.area)[boundaries.patch_of]
        is_open = (stored.label == UNLABELLED) & (stored.confidence < NO_CLAIM)
        is_none = is_unwanted | is_open & graph.at_points(unclaimed, False)
    labels = stored._replace(
        label=np.where(is_none, np.int32(len(classes) - 1), stored.label),
        origin=np.where(is_unwanted, np.uint8(Origin.UNWANTED), stored.origin),
    )
    colour = training.settings.model.colour and scene.cloud.has_colour()
    surface, point = describe(graph, boundaries, colour, patches), spokesmen(graph, stored)
    sample = Sample._make([surface, *(column[point] for column in labels[:-1])])
    training.store.fence.put(training.store.sample(name, 0), encode_sample(sample, classes))

    examples = None
    if copies is not None:
        rgb = scene.cloud.colour if colour else None
        examples = forest_examples(prepared, patches, rgb, labels.label, copies, training.settings)
    rate = arrival_rate(stored.label[point] != UNLABELLED, np.isfinite(boundaries.distance))
    goes_on = was_spread and bool(record.labelled)
    return FirstRound(
        replace(state, colour=colour, arrival_rates=[rate], goes_on=goes_on),
        len(point),
        np.bincount(sample.label + 1, minlength=len(classes) + 1)[1:],
        bool(is_unwanted.any()),
        examples,
    )
