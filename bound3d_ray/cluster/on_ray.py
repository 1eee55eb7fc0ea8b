"""Runs steps as Ray tasks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

import ray
from ray import exceptions

from bound3d_ray.cluster.coordinator import Coordinator
from bound3d_ray.cluster.executor import Executor, Ledger, NetworkPlace
from bound3d_ray.cluster.gpu_pool import GpuPool
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.cluster.process import attempt, become_worker, writable
from bound3d_ray.cluster.resources import Cluster, amounts
from bound3d_ray.cluster.scheduler import Flow, Lost, Outcome, Submit
from bound3d_ray.config.execution import ClusterSettings, WorkerSettings
from bound3d_ray.errors import RunStoppedError
from bound3d_ray.settings import RoundSettings
from bound3d_ray.store.fence import Fence
from bound3d_ray.threads import MOST_THREADS
from bound3d_ray.training.progress import Progress, Training

_NODE_ERRORS = exceptions.NodeDiedError, exceptions.LocalRayletDiedError, exceptions.ObjectLostError


class RayExecutor(Executor):
    def __init__(self, settings: ClusterSettings, observer: Observer = SILENT) -> None:
        """Needs a `ray_session` around it."""
        self.cluster, self.observer = Cluster(settings), observer

    @property
    def cpus(self) -> int:
        return self.cluster.cpus

    def threads_for(self, scenes: int) -> int:
        widest = max(amounts(self.cluster.hosts(gpus=False), "CPU"), default=1)
        return max(min(self.cpus // max(scenes, 1), widest, MOST_THREADS), 1)

    def task(
        self, step: Callable[..., Any], memory: int, *arguments: Any, **share: float
    ) -> Submit:
        return self.cluster.task(_task, memory, step, *arguments, name=step.__name__, **share)

    def outcome(self, reference: Any) -> Any:
        try:
            return ray.get(reference)
        except exceptions.RayError as error:
            cause = getattr(error, "cause", None) or error
            if isinstance(cause, RunStoppedError):
                raise cause from None
            reason = str(cause).strip().partition("\n")[0]
            if isinstance(cause, exceptions.RuntimeEnvSetupError):
                raise RunStoppedError(f"a node cannot run tasks: {cause}") from None
            if isinstance(cause, exceptions.OutOfMemoryError):
                reason = "its worker ran out of memory"
            elif isinstance(cause, exceptions.WorkerCrashedError):
                reason = "its worker crashed, or was killed for want of memory"
            return Lost(f"its task did not finish: {reason}", isinstance(cause, _NODE_ERRORS))

    def shared(self, value: object) -> Any:
        return ray.put(value)

    def run(
        self, flows: Iterable[Flow[Outcome]], scenes: int, fence: Fence | None
    ) -> Iterator[Outcome]:
        return self.cluster.run(flows, scenes, fence)

    def ledger(self, settings: RoundSettings) -> Ledger:
        return Coordinator(settings)

    def gpu_pool(
        self, settings: WorkerSettings, scenes: int
    ) -> AbstractContextManager[GpuPool | None]:
        if settings.device == "cuda":
            self.cluster.uses_gpus(settings)
        if settings.device == "cpu" or not scenes:
            return nullcontext()
        return closing(GpuPool(self.cluster, self.outcome, self.observer.say, settings, scenes))

    def network_place(self, settings: WorkerSettings, scenes: int) -> NetworkPlace:
        return NetworkPlace(self.threads_for(scenes))

    def training_place(self, settings: WorkerSettings) -> tuple[int, dict[str, float]]:
        gpus = self.cluster.uses_gpus(settings)
        count = settings.count or (max(sum(self.cluster.amounts("GPU")), 1) if gpus else 1)
        return count, self.cluster.worker_share(settings, count, gpus)

    def fit(
        self,
        training: Training,
        progress: Progress,
        share: dict[str, float],
        callbacks: Sequence[Any],
    ) -> Progress:
        from bound3d_ray.cluster.ray_train import fit

        return fit(training, progress, share, self.cluster, self.observer.say, callbacks)


@ray.remote(max_retries=0)  # it is `persist` that tries again
def _task(step: Callable[..., Any], *arguments: object) -> Any:
    become_worker()
    return attempt(step, *writable(arguments))
