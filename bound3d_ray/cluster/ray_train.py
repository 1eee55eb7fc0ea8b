"""The training workers, on Ray Train."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import ray
import ray.train
import torch
from pyarrow.fs import FSSpecHandler, PyFileSystem
from ray.train import ScalingConfig
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.util.queue import Queue
from torch import distributed

from bound3d_ray.cluster.coordinator import Coordinator, beside_the_driver
from bound3d_ray.cluster.final_errors import StopAtFinalErrors
from bound3d_ray.cluster.loopback import LoopbackConfig
from bound3d_ray.cluster.process import become_worker
from bound3d_ray.cluster.ray_private import is_startup_timeout, without_blind_cleaner
from bound3d_ray.cluster.resources import Cluster
from bound3d_ray.errors import InputError, RunStoppedError, TrainingError
from bound3d_ray.store.files import bucket_of, is_remote, remote_system
from bound3d_ray.training.checkpoint import read_progress
from bound3d_ray.training.progress import Progress, Training
from bound3d_ray.training.worker import Services, Worker

# For mypy, these are the classes of Ray Train's first version.
FailureConfig: Any = ray.train.FailureConfig
RunConfig: Any = ray.train.RunConfig

_COLLECTIVE_TIMEOUT = 6 * 3600  # seconds; in a round, workers wait for the one with most to do
_MINUTES_TO_START = 5  # Ray Train gives the workers one minute at a time
_QUICK_START = {
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # a process whose warnings no worker asks for
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",  # a worker's report waits for the next check
}
_INTERRUPTED = "it was interrupted; the same command resumes it"


def fit(
    training: Training,
    progress: Progress,
    share: dict[str, float],
    cluster: Cluster,
    say: Callable[[str], None],
    callbacks: Sequence[ray.train.UserCallback] = (),
) -> Progress:
    """Runs the workers to the last step. Each start of theirs goes on from the run's checkpoint."""
    minutes_waited = 0
    while failure := _attempt(training, progress, share, cluster.is_one_machine(), say, callbacks):
        cause = getattr(failure, "controller_failure", None)
        if isinstance(cause, InputError | RunStoppedError):
            raise TrainingError(str(cause)) from failure
        before, progress = progress.step, read_progress(training.store) or progress
        if is_startup_timeout(cause):
            minutes_waited = 1 + minutes_waited * (progress.step == before)
            if minutes_waited % _MINUTES_TO_START == 0:
                # Refuses if the nodes have gone for good, rather than are busy or starting.
                cluster.check_room(progress.workers, share)
                say("Still waiting for room for the workers")
        elif not (training.workers.restarts and progress.step > before):
            # On spot machines a long run loses many workers, so progress renews its restarts.
            causes = getattr(failure, "worker_failures", None) or {0: cause or failure}
            reasons = {str(error).strip().splitlines()[-1] for error in causes.values()}
            raise TrainingError("; ".join(sorted(reasons))) from failure
    finished = read_progress(training.store)
    if not finished or finished.step < training.last_step(progress.steps):
        raise TrainingError(_INTERRUPTED)
    return finished


def _attempt(
    training: Training,
    progress: Progress,
    share: dict[str, float],
    one_machine: bool,
    say: Callable[[str], None],
    callbacks: Sequence[ray.train.UserCallback],
) -> Exception | None:
    coordinator = Coordinator(training.settings.relabel)
    with _printed(say) as lines, TemporaryDirectory() as folder:

        def work() -> None:
            become_worker()
            torch.set_num_threads(max(int(share["CPU"]), 1))
            rank, size = distributed.get_rank(), distributed.get_world_size()
            services = Services(
                get_device(), coordinator.report, lines.put, ray.train.report, rank, size
            )
            Worker(training, progress, services).run()

        backend = "nccl" if "GPU" in share else "gloo"
        group: dict[str, Any] = {"backend": backend, "timeout_s": _COLLECTIVE_TIMEOUT}
        trainer = TorchTrainer(
            work,
            torch_config=(
                LoopbackConfig(**group, folder=folder) if one_machine else TorchConfig(**group)
            ),
            scaling_config=ScalingConfig(
                num_workers=progress.workers, use_gpu="GPU" in share, resources_per_worker=share
            ),
            run_config=RunConfig(
                name="ray_train",
                **_storage(training.store.root),
                # `fit` decides whether to go on after a failure of the controller.
                failure_config=FailureConfig(
                    max_failures=training.workers.restarts, controller_failure_limit=0
                ),
                callbacks=[StopAtFinalErrors(), *callbacks],
            ),
        )
        try:
            quick_start = mock.patch.dict(os.environ, _QUICK_START | dict(os.environ))
            with _usual_interrupt(), quick_start, without_blind_cleaner():
                trainer.fit()
        except ray.train.TrainingFailedError as error:
            return error
    return None


def _storage(root: str) -> dict[str, Any]:
    """Beyond S3, PyArrow's own clients would look for other credentials than ours."""
    if not is_remote(root) or bucket_of(root):
        return {"storage_path": root}
    system, key = remote_system(root)
    return {"storage_path": key, "storage_filesystem": PyFileSystem(FSSpecHandler(system))}


@contextmanager
def _usual_interrupt() -> Iterator[None]:
    """Ray Train answers Ctrl-C with the exit status 0, and leaves its handler in place."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as stop:
        raise TrainingError(_INTERRUPTED) from stop
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)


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
