"""Writes each scene's last round as the run's labels. Its tasks are spared PyTorch."""

from dataclasses import replace

from bound3d_ray.errors import Failure
from bound3d_ray.pipelines.plan import Plan, Run
from bound3d_ray.pipelines.results import Result, write_result
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.training.progress import Progress, SceneState, Training
from bound3d_ray.training.scenes import last_round, open_scene


def plan_results(training: Training, progress: Progress) -> Plan[str]:
    scenes, records = progress.scenes, training.store.records(progress.scenes)
    reused = {n: r for n, r in records.items() if r.fingerprint == fingerprint(scenes[n])}
    failed = {name: Failure(cause) for name, cause in progress.failures.items()}
    jobs = [] if training.pause else [name for name in scenes if name not in reused]
    return Plan(_run_of(training), progress.notes, jobs, reused, failed)


def write_last_round(training: Training, name: str, state: SceneState) -> SceneRecord:
    scene, prepared = open_scene(training, name, state)
    rates = scene.record.arrival_rates + state.arrival_rates[1:]
    record = replace(
        scene.record, scene=name, fingerprint=fingerprint(state), arrival_rates=rates, seconds={}
    )
    labels = last_round(training, name, scene.labels, prepared.graph, state)
    result = Result(*prepared, labels, training.classes)
    # Without the scorer, a round's confidence is the network's own.
    is_calibrated = training.settings.fill.enabled and record.estimated_purity is not None
    run = replace(_run_of(training), is_calibrated=is_calibrated and bool(record.judged_by))
    clicks = scene.labels.clicks()[0]  # they keep the objects that `label` gave them
    named = {} if scene.objects is None else dict(zip(clicks, scene.objects[clicks], strict=True))
    return write_result(run, record, scene.cloud, result, named)


def _run_of(training: Training) -> Run:
    return Run(training.store, training.settings, training.classes, training.pictures)
