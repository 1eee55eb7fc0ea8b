"""`train`: tasks prepare the scenes, Ray Train learns, and tasks write the last round's labels."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from bound3d_ray.cluster.costs import points_memory
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.cluster.on_ray import RayExecutor
from bound3d_ray.cluster.ray_train import fit
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.loading import Config
from bound3d_ray.pipelines.plan import conclude
from bound3d_ray.pipelines.summary import Summary
from bound3d_ray.pipelines.training.plan import TrainingPlan, first_progress, plan_training
from bound3d_ray.pipelines.training.results import plan_results, write_last_round
from bound3d_ray.training.progress import Progress, Training
from bound3d_ray.training.scenes import write_first_round


def train(
    labels: str,
    out: str,
    scenes: list[str],
    config: Config,
    observer: Observer = SILENT,
    restart: bool = False,
) -> Summary:
    return train_planned(plan_training(labels, out, scenes, config, restart), config, observer)


def train_planned(plan: TrainingPlan, config: Config, observer: Observer = SILENT) -> Summary:
    training, progress, started = plan.training, plan.resumed, time.perf_counter()
    with ray_session(config.cluster):
        executor = RayExecutor(config.cluster, observer)
        if progress and progress.step >= training.last_step(progress.steps):
            observer.say("This run has already finished its training")
        else:
            progress = _learn(plan, executor)
        writing = replace(plan_results(training, progress), started=started)
        states = {name: progress.scenes[name] for name in writing.jobs}
        outcomes = _for_each(plan, executor, "Writing labels", write_last_round, states)
    spent = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in progress.seconds.items())
    observer.say(f"Time on a training worker: {spent}\nModel: {training.store.model}")
    measured = {"steps": progress.steps, "workers": progress.workers, "seconds": progress.seconds}
    return conclude(writing, outcomes, training=measured)


def _learn(plan: TrainingPlan, executor: RayExecutor) -> Progress:
    training, progress, cluster = plan.training, plan.resumed, executor.cluster
    gpus = cluster.uses_gpus(training.workers, start=True)
    count = progress.workers if progress else training.workers.count
    count = count or (max(sum(cluster.amounts("GPU")), 1) if gpus else 1)
    share = cluster.worker_share(training.workers, count, gpus)
    if not progress:
        keys = {name: record.fingerprint for name, record in plan.records.items()}
        prepared = _for_each(plan, executor, "Preparing", write_first_round, keys)
        progress = first_progress(plan, prepared, count)
    executor.observer.say(
        f"Training on {len(progress.scenes)} scene(s) for {progress.steps} steps: {count} "
        f"worker(s), each with {share['CPU']:g} CPU(s){' and a GPU' * gpus}"
    )
    return fit(training, progress, share, cluster, executor.observer.say)


def _for_each(
    plan: TrainingPlan,
    executor: RayExecutor,
    doing: str,
    step: Callable[[Training, str, Any], Any],
    scenes: Mapping[str, Any],
) -> dict[str, Any]:
    calls = (
        SceneCall(name, points_memory(plan.records[name].points), (name, argument))
        for name, argument in scenes.items()
    )
    each, fence = partial(step, plan.training), plan.training.store.fence
    return dict(for_each_scene(executor, doing, each, calls, len(scenes), fence))
