"""`train`: tasks prepare the scenes, Ray Train learns, and tasks write the last round's labels."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bound3d_ray.cluster.choice import open_executor
from bound3d_ray.cluster.costs import points_memory, points_seconds
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.executor import Executor
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.config.loading import Config
from bound3d_ray.pipelines.plan import conclude
from bound3d_ray.pipelines.summary import Summary
from bound3d_ray.pipelines.training.plan import TrainingPlan, TrainRequest, plan_training
from bound3d_ray.pipelines.training.results import plan_results, write_last_round
from bound3d_ray.pipelines.training.start import first_progress, forest_sample, steps_for
from bound3d_ray.training.first_round import write_first_round
from bound3d_ray.training.progress import Progress

# An executor weighs this against Ray's start, and Ray Train takes about five times as long.
_SECONDS_A_STEP = 0.2 / 5
_STEPS_TO_REPAY_A_GPU = 100  # whose kernels are compiled first


def train(
    request: TrainRequest,
    config: Config,
    observer: Observer = SILENT,
    callbacks: Sequence[Any] = (),
) -> Summary:
    return train_planned(plan_training(request, config), config, observer, callbacks)


def train_planned(
    plan: TrainingPlan, config: Config, observer: Observer = SILENT, callbacks: Sequence[Any] = ()
) -> Summary:
    training, progress, started = plan.training, plan.resumed, time.perf_counter()
    workers = replace(training.workers, count=progress.workers) if progress else training.workers
    steps = progress.steps - progress.step if progress else steps_for(plan, len(plan.records), 1)
    if steps and (callbacks or (workers.count or 1) > 1):
        config = replace(config, cluster=replace(config.cluster, executor="ray"))
    if steps < _STEPS_TO_REPAY_A_GPU and training.settings.model.backbone == "small":
        workers = workers.unless_insisting()
    seconds = [steps * _SECONDS_A_STEP, *(points_seconds(r.points) for r in plan.records.values())]
    with open_executor(config, seconds, observer) as executor:
        if progress and progress.step >= training.last_step(progress.steps):
            observer.say("This run has already finished its training")
        else:
            progress = _learn(plan, executor, workers, callbacks)
        writing = replace(plan_results(training, progress), started=started)
        states = {name: (progress.scenes[name],) for name in writing.jobs}
        outcomes = _for_each(plan, executor, "Writing labels", write_last_round, states)
    spent = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in progress.seconds.items())
    observer.say(f"Time on a training worker: {spent}\nModel: {training.store.model}")
    measured: dict[str, Any] = {k: getattr(progress, k) for k in ("steps", "workers", "seconds")}
    if progress.held_out:
        measured["validation"] = {"scenes": [*progress.held_out], "scores": progress.validation}
    return conclude(writing, outcomes, training=measured)


def _learn(
    plan: TrainingPlan, executor: Executor, workers: WorkerSettings, callbacks: Sequence[Any]
) -> Progress:
    (count, share), progress = executor.training_place(workers), plan.resumed
    if not progress:
        sample = forest_sample(plan)
        scenes = {name: (plan.unprepared(name), sample.get(name)) for name in plan.records}
        prepared = _for_each(plan, executor, "Preparing", write_first_round, scenes)
        progress = first_progress(plan, prepared, count)
    executor.observer.say(
        f"Training on {len(progress.scenes)} scene(s) for {progress.steps} steps: {count} "
        f"worker(s), each with {share['CPU']:g} CPU(s){' and a GPU' * ('GPU' in share)}"
    )
    return executor.fit(plan.training, progress, share, callbacks)


def _for_each(
    plan: TrainingPlan,
    executor: Executor,
    doing: str,
    step: Callable[..., Any],
    scenes: Mapping[str, tuple[Any, ...]],
) -> dict[str, Any]:
    calls = (
        SceneCall(name, points_memory(plan.records[name].points), (name, *arguments))
        for name, arguments in scenes.items()
    )
    each, fence = partial(step, plan.training), plan.training.store.fence
    return dict(for_each_scene(executor, doing, each, calls, len(scenes), fence))
