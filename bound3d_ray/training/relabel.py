"""A round in training: the network relabels one scene."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from bound3d_ray.method.propagation.propagator import Propagator
from bound3d_ray.method.propagation.regions import arrival_rate
from bound3d_ray.scene import UNLABELLED, Origin
from bound3d_ray.training.guided_round import guided_round
from bound3d_ray.training.inference import probabilities
from bound3d_ray.training.inputs import Sample
from bound3d_ray.training.network import Network
from bound3d_ray.training.progress import SceneState, Training
from bound3d_ray.training.sample_table import encode_sample, read_sample
from bound3d_ray.training.scenes import open_scene


def relabel_scene(
    training: Training,
    name: str,
    state: SceneState,
    number: int,
    network: Network,
    another_round: Callable[[str, Sequence[float]], bool],
) -> SceneState:
    scene, (graph, boundaries) = open_scene(training, name, state.fingerprint)
    settings = training.settings
    before = read_sample(training.store.sample(name, state.round), training.classes)
    in_band, clicked = np.isfinite(boundaries.distance), before.origin == Origin.CLICK
    probability = np.empty((len(in_band), len(training.classes)), np.float32)
    rules = settings.relabel
    viewing = replace(
        settings.prediction, passes=rules.passes, patch_vote=rules.patch_vote, surface_vote=0
    )
    for rows, of_tile in probabilities(network, before.surface, boundaries, viewing, ~in_band):
        probability[rows] = of_tile
    propagator = Propagator(graph, boundaries, *scene.labels.clicks(), settings)
    label, confidence = guided_round(propagator, probability, rules)
    settled = clicked | (before.origin == Origin.UNWANTED)
    label[settled], confidence[settled] = before.label[settled], before.confidence[settled]

    rate = arrival_rate(label != UNLABELLED, in_band)
    if rate < state.arrival_rates[-1]:
        return state  # the network is not yet sure enough to improve on the labels in use
    origin = np.where(settled, before.origin, propagator.origins(label))
    since = np.where(label == before.label, before.round, len(scene.record.arrival_rates) + number)
    since = (since * (label != UNLABELLED)).astype(np.uint8)
    sample = Sample(before.surface, label, confidence, origin, since, boundaries.distance)
    training.store.fence.put(
        training.store.sample(name, number), encode_sample(sample, training.classes)
    )
    rates = [*state.arrival_rates, rate]
    return replace(state, arrival_rates=rates, goes_on=another_round(name, rates), round=number)
