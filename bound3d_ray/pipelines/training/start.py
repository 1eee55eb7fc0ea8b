"""From the scenes' first round to the start of a training: its outputs, its forests, its length."""

import math
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.cluster.process import writable
from bound3d_ray.errors import Failure, InputError
from bound3d_ray.method.collection.unclaimed import LEAST_SHARE
from bound3d_ray.pipelines.labelling.sample import choose_sample
from bound3d_ray.pipelines.training.plan import TrainingPlan
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.training.first_round import FirstRound
from bound3d_ray.training.forest_examples import ForestExamples
from bound3d_ray.training.forests import Forests, fit_forests
from bound3d_ray.training.progress import Progress
from bound3d_ray.training.stored_forests import write_forests

_SAMPLE, _WITH_COPIES, _MOST_COPIES = 64, 100, 2  # scenes that the forests learn from
_LEAST_SPREAD = 6  # of a feature's 256 values


def forest_sample(plan: TrainingPlan) -> dict[str, int]:
    """The scenes that the forests learn from, each with its number of further copies."""
    taught, settings = plan.records.keys() - plan.held_out, plan.training.settings
    classes = {name: plan.records[name].labelled for name in taught if plan.records[name].labelled}
    sample = choose_sample(classes, _SAMPLE, settings.seed)
    copies = min(_WITH_COPIES // max(len(sample), 1) - 1, _MOST_COPIES)
    return dict.fromkeys(sample, copies if settings.prediction.forest else 0)


def steps_for(plan: TrainingPlan, scenes: int, workers: int) -> int:
    schedule = plan.training.settings.training
    return schedule.steps or math.ceil(schedule.epochs * scenes / schedule.batch / workers)


def first_progress(
    plan: TrainingPlan, outcomes: Mapping[str, FirstRound | Failure], workers: int
) -> Progress:
    """Fits and stores the forests too."""
    training, earlier, settings = plan.training, plan.earlier, plan.training.settings
    failures = {name: got.cause for name, got in outcomes.items() if isinstance(got, Failure)}
    ready = {name: got for name, got in sorted(outcomes.items()) if isinstance(got, FirstRound)}
    held_out = {name: ready.pop(name).state for name in plan.held_out if name in ready}
    if not ready:
        raise InputError(f"no scene can be trained on: {next(iter(failures.values()))}")
    counts, classes = np.sum([got.class_counts for got in ready.values()], 0), training.classes
    abstains = (
        counts[len(classes) :].sum() > LEAST_SHARE * sum(got.nodes for got in ready.values())
        or any(got.has_unwanted for got in ready.values())
        or bool(earlier and earlier.abstains)
    )
    counts = counts if abstains else counts[: len(classes)]
    examples = writable([got.examples for got in ready.values() if got.examples])
    for copy in (copy for coloured, grey in examples for copy in coloured + grey):
        copy.label[copy.label >= len(counts)] = UNLABELLED
    if not any(coloured[0].label.max() >= 0 for coloured, _ in examples):
        raise InputError("no scene has a label to learn from")
    if settings.prediction.forest:
        has_colour = any(got.state.colour for got in ready.values())
        write_forests(training.store, _forests(examples, has_colour, settings.seed))
    features = np.concatenate([coloured[0].patches.features for coloured, _ in examples])
    statistics = np.round([features.mean(0), features.std(0).clip(_LEAST_SPREAD)], 2).tolist()
    return Progress(
        steps=steps_for(plan, len(ready), workers),
        workers=workers,
        class_counts=counts.tolist(),
        scenes={name: got.state for name, got in ready.items()},
        failures=plan.incomplete | failures,
        regions=statistics
        if (earlier.sees_regions if earlier else settings.model.regions)
        else None,
        has_forests=settings.prediction.forest > 0,
        held_out=held_out,
        notes=plan.notes + list(_notes(plan, counts)),
    )


def _forests(examples: list[ForestExamples], has_colour: bool, seed: int) -> dict[str, Forests]:
    kinds = {"grey": [scene.grey for scene in examples]}
    if has_colour:
        kinds["coloured"] = [scene.coloured for scene in examples]
    with ThreadPoolExecutor() as pool:
        return dict(
            zip(kinds, pool.map(partial(fit_forests, seed=seed), kinds.values()), strict=True)
        )


def _notes(plan: TrainingPlan, counts: Ints) -> Iterator[str]:
    classes, earlier = plan.training.classes, plan.earlier
    if absent := [name for name, count in zip(classes, counts, strict=False) if not count]:
        yield f"no scene has an example of {', '.join(absent)}, so the model does not learn that"
    if len(counts) > len(classes):
        yield "the model also learns `none`, and `predict` gives no label to what it takes for that"
    if earlier and not earlier.sees_regions:
        yield "like the earlier model, this one sees no regions; one trained afresh does better"
