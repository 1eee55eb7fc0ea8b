"""Runs a training plan: tasks prepare the scenes, Ray Train learns, tasks write the labels."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from tempfile import TemporaryDirectory
from typing import Any

import ray
import ray.train
import torch
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.util.queue import Queue

from bound3d_ray.cluster.coordinator import Coordinator, beside_the_driver
from bound3d_ray.cluster.loopback import LoopbackConfig
from bound3d_ray.cluster.resources import Cluster, file_memory
from bound3d_ray.cluster.scheduler import one_task, run_flows
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.cluster.tasks import attempt
from bound3d_ray.config import ClusterSettings
from bound3d_ray.errors import TrainingError
from bound3d_ray.labelling.jobs import Failure, Run
from bound3d_ray.labelling.plan import Plan
from bound3d_ray.labelling.summary import Summary, summarise
from bound3d_ray.learning.jobs import Progress, Training, read_checkpoint
from bound3d_ray.learning.plan import TrainingPlan, first_progress
from bound3d_ray.learning.scenes import export_scene, prepare_scene
from bound3d_ray.learning.worker import Services, Worker
from bound3d_ray.store.label_store import fingerprint

SceneProgress = Callable[[int, str], AbstractContextManager[Callable[[str], None]]]

_COLLECTIVE_TIMEOUT = 6 * 3600  # seconds; in a round, workers wait for the one with most to do


def run_training(
    plan: TrainingPlan, settings: ClusterSettings, show: SceneProgress, say: Callable[[str], None]
) -> tuple[Summary, Progress]:
    training, start = plan.training, time.perf_counter()
    with ray_session(settings):
        cluster, shared = Cluster(settings), ray.put(training)

        def for_each(
            step: Callable[..., Any], scenes: dict[str, Any], doing: str
        ) -> dict[str, Any]:
            memory = {name: file_memory(plan.records[name].labels_bytes) for name in scenes}
            flows = (
                one_task(name, cluster.task(_scene_task, memory[name], step, shared, name, own))
                for name, own in scenes.items()
            )
            outcomes = {}
            with show(len(scenes), doing) as on_scene:
                for name, outcomes[name] in run_flows(flows, cluster.capacity):
                    on_scene(name)
            return outcomes

        progress = plan.resumed
        if progress and progress.step == progress.steps:
            say("This run has already finished its training")
        else:
            gpus = cluster.uses_gpus(training.workers)
            count = progress.workers if progress else training.workers.count
            count = count or (max(sum(cluster.amounts("GPU")), 1) if gpus else 1)
            share = cluster.worker_share(training.workers, count, gpus)
            if not progress:
                keys = {name: record.fingerprint for name, record in plan.records.items()}
                progress = first_progress(plan, for_each(prepare_scene, keys, "Preparing"), count)
            say(
                f"Training on {len(progress.scenes)} scene(s) for {progress.steps} steps: {count} "
                f"worker(s), each with {share['CPU']:g} CPU(s){' and a GPU' * gpus}"
            )
            progress = _fit(training, progress, share, cluster.is_one_machine(), say)

        export = _export_plan(training, progress)
        states = {name: progress.scenes[name] for name in export.jobs}
        outcomes = for_each(export_scene, states, "Writing labels")
    summary = summarise(export, outcomes, {}, time.perf_counter() - start)
    measured = {"steps": progress.steps, "workers": progress.workers, "seconds": progress.seconds}
    training.store.write_json("summary.json", asdict(summary) | {"training": measured})
    return summary, progress


def _export_plan(training: Training, progress: Progress) -> Plan[str]:
    run = Run(training.store, training.settings, training.classes, training.pictures)
    scenes, records = progress.scenes, training.store.records(progress.scenes)
    reused = {n: r for n, r in records.items() if r.fingerprint == fingerprint(scenes[n])}
    failed = {name: Failure(cause) for name, cause in progress.failures.items()}
    notes = []
    if 0 < (coloured := sum(state.colour for state in scenes.values())) < len(scenes):
        notes.append(f"{len(scenes) - coloured} scene(s) have no colour, and were learnt as grey")
    return Plan(run, notes, [name for name in scenes if name not in reused], reused, failed)


@ray.remote
def _scene_task(step: Callable[..., Any], training: Training, name: str, own: Any) -> Any:
    return attempt(lambda: step(training, name, own))


def _fit(
    training: Training,
    progress: Progress,
    share: dict[str, float],
    one_machine: bool,
    say: Callable[[str], None],
) -> Progress:
    coordinator = Coordinator(training.settings.relabel)
    with _printed(say) as lines, TemporaryDirectory() as folder:

        def work() -> None:
            torch.set_num_threads(max(int(share["CPU"]), 1))
            services = Services(
                get_device(), coordinator.another_round, lines.put, ray.train.report
            )
            Worker(training, progress, services).run()

        backend = "nccl" if "GPU" in share else "gloo"
        group: dict[str, Any] = {"backend": backend, "timeout_s": _COLLECTIVE_TIMEOUT}
        trainer = TorchTrainer(
            work,
            torch_config=(
                LoopbackConfig(**group, folder=folder) if one_machine else TorchConfig(**group)
            ),
            scaling_config=ray.train.ScalingConfig(
                num_workers=progress.workers, use_gpu="GPU" in share, resources_per_worker=share
            ),
            run_config=ray.train.RunConfig(
                name="ray_train",
                storage_path=training.store.root,
                failure_config=ray.train.FailureConfig(max_failures=training.workers.restarts),
            ),
        )
        try:
            trainer.fit()
        except ray.train.TrainingFailedError as error:
            causes = getattr(error, "worker_failures", None) or {0: error}
            reasons = {str(cause).strip().splitlines()[-1] for cause in causes.values()}
            raise TrainingError("; ".join(sorted(reasons))) from error
    finished = read_checkpoint(training.store)
    if not finished or finished[0].step < progress.steps:
        raise TrainingError("it was interrupted")
    return finished[0]


@contextmanager
def _printed(say: Callable[[str], None]) -> Iterator[Queue]:
    """A queue whose lines the driver says, while its own thread waits for the trainer."""
    lines = Queue(actor_options={"num_cpus": 0, "scheduling_strategy": beside_the_driver()})

    def relay() -> None:
        for line in iter(lines.get, None):
            say(line)

    thread = threading.Thread(target=relay, daemon=True)
    thread.start()
    try:
        yield lines
    finally:
        lines.put(None)
        thread.join()
