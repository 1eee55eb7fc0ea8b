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
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import Failure
from bound3d_ray.pipelines.plan import Plan, Run, conclude
from bound3d_ray.pipelines.results import Result, write_result
from bound3d_ray.pipelines.summary import Summary
from bound3d_ray.pipelines.train_plan import TrainingPlan, first_progress, plan_training
from bound3d_ray.store.label_store import fingerprint
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.training.progress import Progress, SceneState, Training
from bound3d_ray.training.rounds import last_round, open_scene, write_first_round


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
        writing = replace(_writing_plan(training, progress), started=started)
        states = {name: progress.scenes[name] for name in writing.jobs}
        outcomes = _for_each(plan, executor, "Writing labels", _write_last_round, states)
    spent = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in progress.seconds.items())
    observer.say(f"Time on a training worker: {spent}\nModel: {training.store.model}")
    measured = {"steps": progress.steps, "workers": progress.workers, "seconds": progress.seconds}
    return conclude(writing, outcomes, training=measured)


def _learn(plan: TrainingPlan, executor: RayExecutor) -> Progress:
    from bound3d_ray.cluster.ray_train import fit  # seconds that the tasks' workers are spared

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


def _writing_plan(training: Training, progress: Progress) -> Plan[str]:
    scenes, records = progress.scenes, training.store.records(progress.scenes)
    reused = {n: r for n, r in records.items() if r.fingerprint == fingerprint(scenes[n])}
    failed = {name: Failure(cause) for name, cause in progress.failures.items()}
    notes = []
    if 0 < (coloured := sum(state.colour for state in scenes.values())) < len(scenes):
        notes.append(f"{len(scenes) - coloured} scene(s) have no colour, and were learnt as grey")
    jobs = [] if training.pause else [name for name in scenes if name not in reused]
    return Plan(_run_of(training), notes, jobs, reused, failed)


def _write_last_round(training: Training, name: str, state: SceneState) -> SceneRecord:
    scene, prepared = open_scene(training, name, state.fingerprint)
    rates = scene.record.arrival_rates + state.arrival_rates[1:]
    record = replace(scene.record, fingerprint=fingerprint(state), arrival_rates=rates, seconds={})
    labels = last_round(training, scene, prepared.graph, state)
    result = Result(*prepared, labels, training.classes)
    return write_result(_run_of(training), record, scene.cloud, result)


def _run_of(training: Training) -> Run:
    return Run(training.store, training.settings, training.classes, training.pictures)
