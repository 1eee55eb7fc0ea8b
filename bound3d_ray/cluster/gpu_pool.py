"""Long-lived actors that share the cluster's GPUs. Each stays on the card that it started on."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray

from bound3d_ray.cluster.cards import Card, run_on
from bound3d_ray.cluster.process import become_worker, writable
from bound3d_ray.cluster.resources import Cluster
from bound3d_ray.cluster.scheduler import Flow
from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.errors import Failure

DEVICE = "cuda"
_LOST = "its GPU worker was lost"
_LOOK_SECONDS = 0.2  # between looks at the workers that are starting


class _Actor:
    def start(self, device: str, triton: bool) -> str | None:
        """Why its card is of no use, if so."""
        import torch

        from bound3d_ray.method.backends.gpu.card import runs_triton, why_unusable

        become_worker()
        torch.set_num_threads(1)
        self._card = Card(device, triton and runs_triton())
        return why_unusable(device)

    @ray.method(num_returns=2)
    def run(self, step: Callable[..., Any], *arguments: Any) -> tuple[str | None, Any]:
        """Two references, so that the driver can fetch what went wrong and leave the result."""
        return run_on(self._card, step, *writable(arguments))


@dataclass(eq=False)
class GpuWorker:
    """A task can take it as an argument, and call it as an `OnCard`."""

    actor: Any
    starting: Any  # a reference, until the actor has answered
    scenes: int = 0

    def __deepcopy__(self, _: object) -> "GpuWorker":
        return self

    def __call__(self, step: Callable[..., Any], /, *arguments: Any) -> tuple[str | None, Any]:
        # Waiting in `ray.get` would free the task's CPU, and Ray would start another worker on it.
        try:
            problem, result = (r.future().result() for r in self.actor.run.remote(step, *arguments))
        except ray.exceptions.RayError:
            return _LOST, None
        return problem, writable(result)


class GpuPool:
    """Follows the number of GPUs in the cluster. Under `auto`, no scene ever waits for one."""

    def __init__(
        self,
        cluster: Cluster,
        outcome: Callable[[Any], Any],
        say: Callable[[str], None],
        settings: WorkerSettings,
        scenes: int,
    ) -> None:
        self._cluster, self._settings, self._scenes = cluster, settings, scenes
        self._outcome, self._say, self._insists = outcome, say, settings.device == "cuda"
        self._workers: list[GpuWorker] = []
        self._refused: list[Any] = []  # they stay, so that no other is started on their cards
        self._looked = 0.0
        self._look()

    def has_room(self, scenes_each: int) -> bool:
        return self._least_busy(scenes_each) is not None

    @contextmanager
    def worker(self, scenes_each: int) -> Iterator[GpuWorker | None]:
        """None when all have that many scenes, or are still starting: a CPU then does the scene."""
        if not (best := self._least_busy(scenes_each)):
            yield None
            return
        best.scenes += 1
        try:
            yield best
        finally:
            best.scenes -= 1

    def solve(self, worker: GpuWorker, *arguments: object) -> Flow[tuple[str | None, Any]]:
        """Why the scene must be finished on a CPU, or else a reference to its solution."""
        answer, solved = worker.actor.run.remote(*arguments)
        yield [lambda: answer]
        problem = self._outcome(answer)
        if isinstance(problem, Failure):
            self.drop(worker)
            return _LOST, None
        return problem, solved

    def drop(self, worker: GpuWorker) -> None:
        self._workers = [other for other in self._workers if other is not worker]
        self._looked = 0.0

    def close(self) -> None:
        for actor in [worker.actor for worker in self._workers] + self._refused:
            ray.kill(actor)

    def _least_busy(self, scenes_each: int) -> GpuWorker | None:
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            self._look()
        able = (
            w for w in self._workers if self._insists or (w.scenes < scenes_each and not w.starting)
        )
        return min(able, key=lambda worker: (bool(worker.starting), worker.scenes), default=None)

    def _look(self) -> None:
        for worker in self._workers:
            if worker.starting and ray.wait([worker.starting], timeout=0)[0]:
                problem, worker.starting = self._outcome(worker.starting), None
                if problem:
                    self._refuse(worker, getattr(problem, "cause", problem))
        each, cluster, self._looked = self._settings.per_gpu, self._cluster, time.monotonic()
        nodes = zip(cluster.amounts("GPU"), cluster.amounts("CPU"), strict=True)
        room = sum(min(gpus * each, max(cpus, gpus)) for gpus, cpus in nodes)
        there = len(self._workers) + len(self._refused)
        for _ in range(there, min(max(room, self._insists), self._scenes)):
            actor: Any = (
                ray.remote(_Actor).options(num_cpus=0, num_gpus=1000 // each / 1000).remote()
            )
            self._workers.append(
                GpuWorker(actor, actor.start.remote(DEVICE, self._settings.triton))
            )

    def _refuse(self, worker: GpuWorker, problem: str) -> None:
        if not self._refused:
            self._say(f"A GPU is passed over, since {problem}")
        self._refused.append(worker.actor)
        self.drop(worker)
