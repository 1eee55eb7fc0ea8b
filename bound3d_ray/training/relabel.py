"""A round in training: the network relabels one scene."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bound3d_ray.method.collection.features import describe_patches
from bound3d_ray.method.collection.judge import Knowledge
from bound3d_ray.method.geometry.nodes import spokesmen
from bound3d_ray.method.propagation.propagator import Propagator
from bound3d_ray.method.propagation.regions import arrival_rate
from bound3d_ray.method.unwanted import with_unwanted
from bound3d_ray.scene import UNLABELLED, Origin
from bound3d_ray.training.guided_round import guided_round
from bound3d_ray.training.inference import probabilities
from bound3d_ray.training.inputs import Sample, describe
from bound3d_ray.training.network import Network
from bound3d_ray.training.progress import SceneState, Training
from bound3d_ray.training.sample_table import encode_sample, read_sample
from bound3d_ray.training.scenes import class_model_for, open_scene


def relabel_scene(
    training: Training,
    name: str,
    state: SceneState,
    number: int,
    network: Network,
    another_round: Callable[[str, Sequence[float]], bool],
) -> SceneState:
    scene, (graph, boundaries) = open_scene(training, name, state)
    settings, classes = training.settings, training.with_none()
    before = read_sample(training.store.sample(name, state.round), classes)
    patches, in_band = describe_patches(graph, boundaries), np.isfinite(boundaries.distance)
    surface = describe(graph, boundaries, state.colour, patches)
    probability, rules = np.zeros((len(in_band), len(classes)), np.float32), settings.relabel
    viewing = replace(
        settings.prediction, passes=rules.passes, patch_vote=rules.patch_vote, surface_vote=0
    )
    for rows, of_tile in probabilities(network, surface, viewing, ~in_band):
        probability[rows, : network.classes] = of_tile
    stored = with_unwanted(scene.labels, training.classes)[0]
    knowledge = Knowledge(class_model_for(training, state, scene.record.scene), patches)
    propagator = Propagator(graph, boundaries, *stored.clicks(), settings, knowledge=knowledge)
    label, confidence = guided_round(
        propagator, probability, stored.label[spokesmen(graph, scene.labels)], rules
    )
    is_class = partial(np.isin, test_elements=range(len(training.classes)))
    label[~is_class(label)] = UNLABELLED
    is_none = (before.origin == Origin.UNWANTED) | (before.label >= len(training.classes))
    settled = is_none | (before.origin == Origin.CLICK)
    label[settled], confidence[settled] = before.label[settled], before.confidence[settled]

    rate = arrival_rate(is_class(label), in_band)
    if rate < state.arrival_rates[-1]:
        return state  # the network is not yet sure enough to improve on the labels in use
    origin = np.where(settled, before.origin, propagator.origins(label))
    since = np.where(label == before.label, before.round, len(scene.record.arrival_rates) + number)
    since = (since * is_class(label)).astype(np.uint8)
    sample = Sample(surface, label, confidence, origin, since, boundaries.distance)
    training.store.fence.put(training.store.sample(name, number), encode_sample(sample, classes))
    rates = [*state.arrival_rates, rate]
    return replace(state, arrival_rates=rates, goes_on=another_round(name, rates), round=number)
