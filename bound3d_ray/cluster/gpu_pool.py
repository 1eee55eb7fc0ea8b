"""Long-lived actors that share the cluster's GPUs and solve the scenes that CPU tasks have read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray

from bound3d_ray.cluster.process import become_worker, writable
from bound3d_ray.cluster.resources import Cluster
from bound3d_ray.cluster.scheduler import Flow
from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.errors import Failure

DEVICE = "cuda"
_SCENES_PER_WORKER = 2  # one is solved while the next is read
_START_SECONDS = 60.0  # that `auto` waits for a first worker, whose GPU another job may hold


class _Solver:
    def __init__(self, device: str, triton: bool) -> None:
        import torch

        from bound3d_ray.method.backends.gpu.backend import tensor_backend

        become_worker()
        torch.set_num_threads(1)
        self._backend = partial(tensor_backend, device, triton)

    def start(self) -> None:
        pass

    @ray.method(num_returns=2)
    def solve(self, step: Callable[..., Any], scene: Any, *more: Any) -> tuple[str | None, Any]:
        """What went wrong, which is all that the driver fetches, and the solution."""
        import torch

        if isinstance(scene, Failure):
            return None, None
        try:
            return None, step(writable(scene), *more, self._backend())
        except torch.OutOfMemoryError:
            return "it was too large for the GPU's memory", None
        except Exception as error:
            return f"on the GPU it raised {type(error).__name__}: {error}".splitlines()[0], None
        finally:
            torch.cuda.empty_cache()  # the other workers on this card may need the room


@dataclass(eq=False)
class GpuWorker:
    actor: Any
    starting: Any  # a reference, until the actor has answered
    scenes: int = 0


class GpuPool:
    """Follows the number of GPUs in the cluster. It leaves the CPUs to the tasks around it."""

    def __init__(
        self, cluster: Cluster, outcome: Callable[[Any], Any], settings: WorkerSettings, scenes: int
    ) -> None:
        self._cluster, self._settings, self._scenes = cluster, settings, scenes
        self._outcome, self._insists = outcome, settings.device == "cuda"
        self._workers: list[GpuWorker] = []
        self._grow()
        if starting := [worker.starting for worker in self._workers]:
            ray.wait(starting, timeout=None if self._insists else _START_SECONDS)

    @contextmanager
    def worker(self) -> Iterator[GpuWorker | None]:
        """The least busy one. Under `auto`, none when all are busy: the CPUs then do the scene."""
        self._grow()
        for worker in self._workers:
            if worker.starting and ray.wait([worker.starting], timeout=0)[0]:
                worker.starting = None
        best = min(
            self._workers, key=lambda worker: (bool(worker.starting), worker.scenes), default=None
        )
        if not best or (not self._insists and (best.starting or best.scenes >= _SCENES_PER_WORKER)):
            yield None
            return
        best.scenes += 1
        try:
            yield best
        finally:
            best.scenes -= 1

    def solve(self, worker: GpuWorker, *arguments: object) -> Flow[tuple[str | None, Any]]:
        """Why the scene must be finished on a CPU, or else a reference to its solution."""
        answer, solved = worker.actor.solve.remote(*arguments)
        yield [lambda: answer]
        problem = self._outcome(answer)
        if isinstance(problem, Failure):
            self._workers = [other for other in self._workers if other is not worker]
            return "its GPU worker was lost", None
        return problem, solved

    def close(self) -> None:
        for worker in self._workers:
            ray.kill(worker.actor)

    def _grow(self) -> None:
        each, cluster = self._settings.per_gpu, self._cluster
        nodes = zip(cluster.amounts("GPU"), cluster.amounts("CPU"), strict=True)
        room = sum(min(gpus * each, max(cpus, gpus)) for gpus, cpus in nodes)
        for _ in range(len(self._workers), min(max(room, self._insists), self._scenes)):
            solver: Any = ray.remote(_Solver).options(num_cpus=0, num_gpus=1000 // each / 1000)
            actor = solver.remote(DEVICE, self._settings.triton)
            self._workers.append(GpuWorker(actor, actor.start.remote()))
