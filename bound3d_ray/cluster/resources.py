"""What the cluster has, and what tasks and workers may ask of it."""

import time
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import ray

from bound3d_ray.cluster.scheduler import RECOUNT_SECONDS
from bound3d_ray.config import ClusterSettings, WorkerSettings
from bound3d_ray.errors import UsageError
from bound3d_ray.formats.scans import Scan

SMALL_TASK_BYTES = 1 << 29
_BYTES_PER_SCAN_BYTE = 24
_FUSION_BYTES = 1 << 31


def scan_memory(scan: Scan) -> int:
    scan_bytes = sum(cloud.size for cloud in scan.clouds)
    return file_memory(scan_bytes) if scan_bytes else _FUSION_BYTES


def file_memory(size: int) -> int:
    return max(SMALL_TASK_BYTES, _BYTES_PER_SCAN_BYTE * size)


class Cluster:
    def __init__(self, settings: ClusterSettings) -> None:
        self._settings = settings
        self._nodes_at = lru_cache(1)(lambda _: [n for n in ray.nodes() if n["Alive"]])

    def _nodes(self) -> list[dict[str, Any]]:
        return self._nodes_at(time.monotonic() // RECOUNT_SECONDS)

    def amounts(self, resource: str) -> list[int]:
        return [int(node["Resources"].get(resource, 0)) for node in self._nodes()]

    def is_one_machine(self) -> bool:
        """Whether it listens on loopback alone, so that no other machine can ever join."""
        return all(node["NodeManagerAddress"] == "127.0.0.1" for node in self._nodes())

    def capacity(self) -> int:
        return self._settings.tasks_per_cpu * max(sum(self.amounts("CPU")), 1)

    def task(self, task: Any, memory: int, *arguments: object, **more: float) -> Callable[[], Any]:
        # Powers of two, since Ray shares a worker only between tasks that ask for the same. No
        # more than the largest node has, since Ray would then wait for ever.
        asked = min(1 << (memory - 1).bit_length(), max(self.amounts("memory")))
        return partial(task.options(memory=asked, **more).remote, *arguments)

    def uses_gpus(self, settings: WorkerSettings) -> bool:
        if settings.device == "cpu":
            return False
        if any(self.amounts("GPU")):
            usable = ray.get(_sees_cuda.remote())
        else:
            usable = settings.device == "cuda" and not self.is_one_machine()  # it may yet grow
        if settings.device == "cuda" and not usable:
            raise UsageError("workers.device=cuda, but the cluster has no GPU that PyTorch can use")
        return bool(usable)

    def worker_share(self, settings: WorkerSettings, count: int, gpus: bool) -> dict[str, float]:
        """The resources of each of `count` workers: the largest equal share that fits."""
        cpus, cards = self.amounts("CPU"), self.amounts("GPU")
        if not gpus:
            cards = [count] * len(cpus)

        def fitting(each: float) -> int:
            return sum(min(int(own / each), most) for own, most in zip(cpus, cards, strict=True))

        # Where one machine has fewer CPUs than workers, they take turns.
        least = int(100 * min(sum(cpus) / count, 1)) / 100 if self.is_one_machine() else 1
        shares = (each for each in range(max(cpus), 1, -1) if fitting(each) >= count)
        each = settings.cpus or next(shares, least)
        if self.is_one_machine() and (not each or fitting(each) < count):
            wanted = f"{each or 1} CPU(s)" + " and a GPU" * gpus
            raise UsageError(f"this machine cannot hold {count} worker(s) with {wanted} each")
        return {"CPU": each} | ({"GPU": 1} if gpus else {})


@ray.remote(num_cpus=0, num_gpus=0.01)
def _sees_cuda() -> bool:
    import torch

    return torch.cuda.is_available()
