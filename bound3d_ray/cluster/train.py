"""Runs a training plan: tasks prepare the scenes, Ray Train learns, tasks write the labels."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.ray_train import fit
from bound3d_ray.cluster.resources import Cluster, file_memory
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.loading import ClusterSettings
from bound3d_ray.pipelines.labelling.jobs import Failure, Run
from bound3d_ray.pipelines.labelling.plan import Plan
from bound3d_ray.pipelines.summary import Summary, conclude
from bound3d_ray.pipelines.train import TrainingPlan, first_progress
from bound3d_ray.store.label_store import fingerprint
from bound3d_ray.training.progress import Progress, Training
from bound3d_ray.training.rounds import export_scene, write_first_round

SceneProgress = Callable[[int, str], AbstractContextManager[Callable[[str], None]]]


def run_training(
    plan: TrainingPlan, settings: ClusterSettings, show: SceneProgress, say: Callable[[str], None]
) -> tuple[Summary, Progress]:
    training, start = plan.training, time.perf_counter()
    with ray_session(settings):
        cluster = Cluster(settings)

        def for_each(
            step: Callable[..., Any], scenes: dict[str, Any], doing: str
        ) -> dict[str, Any]:
            calls = (
                SceneCall(name, file_memory(plan.records[name].labels_bytes), (name, own))
                for name, own in scenes.items()
            )
            outcomes, fence = {}, training.store.fence
            with show(len(scenes), doing) as on_scene:
                for name, outcomes[name] in for_each_scene(
                    cluster, partial(step, training), calls, len(scenes), fence
                ):
                    on_scene(name)
            return outcomes

        progress = plan.resumed
        if progress and progress.step >= training.last_step(progress.steps):
            say("This run has already finished its training")
        else:
            gpus = cluster.uses_gpus(training.workers, start=True)
            count = progress.workers if progress else training.workers.count
            count = count or (max(sum(cluster.amounts("GPU")), 1) if gpus else 1)
            share = cluster.worker_share(training.workers, count, gpus)
            if not progress:
                keys = {name: record.fingerprint for name, record in plan.records.items()}
                progress = first_progress(
                    plan, for_each(write_first_round, keys, "Preparing"), count
                )
            say(
                f"Training on {len(progress.scenes)} scene(s) for {progress.steps} steps: {count} "
                f"worker(s), each with {share['CPU']:g} CPU(s){' and a GPU' * gpus}"
            )
            progress = fit(training, progress, share, cluster, say)

        export = _export_plan(training, progress)
        states = {name: progress.scenes[name] for name in export.jobs}
        outcomes = for_each(export_scene, states, "Writing labels")
    measured = {"steps": progress.steps, "workers": progress.workers, "seconds": progress.seconds}
    return conclude(export, outcomes, {}, time.perf_counter() - start, training=measured), progress


def _export_plan(training: Training, progress: Progress) -> Plan[str]:
    run = Run(training.store, training.settings, training.classes, training.pictures)
    scenes, records = progress.scenes, training.store.records(progress.scenes)
    reused = {n: r for n, r in records.items() if r.fingerprint == fingerprint(scenes[n])}
    failed = {name: Failure(cause) for name, cause in progress.failures.items()}
    notes = []
    if 0 < (coloured := sum(state.colour for state in scenes.values())) < len(scenes):
        notes.append(f"{len(scenes) - coloured} scene(s) have no colour, and were learnt as grey")
    jobs = [] if training.pause else [name for name in scenes if name not in reused]
    return Plan(run, notes, jobs, reused, failed)
