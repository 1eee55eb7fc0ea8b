"""What the cluster has or can get, and what tasks and workers may ask of it."""

import logging
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, partial
from typing import Any

import ray

from bound3d_ray.cluster import autoscaler
from bound3d_ray.cluster.autoscaler import Node
from bound3d_ray.cluster.scheduler import Flow, Outcome, run_flows
from bound3d_ray.config.execution import ClusterSettings, WorkerSettings
from bound3d_ray.errors import RunStoppedError, UsageError
from bound3d_ray.store.fence import Fence

RECOUNT_SECONDS = 5.0  # how often to look whether the cluster has grown or shrunk
_SCENES_PER_NEW_CPU = 100  # about the time that its node takes to start
_SECONDS_TO_REJOIN = 300.0
_SECONDS_FOR_A_HELD_GPU, _SECONDS_FOR_A_NEW_GPU = 20.0, 1200.0
_PROBE_SHARE = 0.01

_log = logging.getLogger(__name__)


def amounts(nodes: Iterable[Node], resource: str) -> list[int]:
    return [int(node.get(resource, 0)) for node in nodes]


class Cluster:
    def __init__(self, settings: ClusterSettings) -> None:
        self._settings = settings
        self._with_options = cache(lambda task, **options: task.options(**options))
        self._last_task, self._most_memory = time.monotonic(), 0
        self._recount()

    def _recount(self) -> None:
        alive = [node for node in ray.nodes() if node["Alive"]]
        self._live: list[Node] = [node["Resources"] for node in alive]
        self._on_loopback = all(node["NodeManagerAddress"] == "127.0.0.1" for node in alive)
        self._hostnames = {node.get("NodeManagerHostname") for node in alive}
        self._counted, self.cpus = time.monotonic(), sum(amounts(self._live, "CPU"))
        vars(self).pop("_largest", None)

    def _nodes(self) -> list[Node]:
        if time.monotonic() - self._counted > RECOUNT_SECONDS:
            self._recount()
        return self._live

    @cached_property
    def _largest(self) -> int:
        return max(amounts(self.hosts(gpus=False), "memory"), default=0)

    @cached_property
    def _startable(self) -> list[Node]:
        return autoscaler.startable_nodes()

    def amounts(self, resource: str) -> list[int]:
        return amounts(self._nodes(), resource)

    def hosts(self, gpus: bool) -> list[Node]:
        """Where work can run, at the cluster's largest. No GPU node is started for its CPUs."""
        able = [node for node in self._startable if node.get("GPU" if gpus else "CPU")]
        fitting = [node for node in able if bool(node.get("GPU")) == gpus] or able
        return fitting or [node for node in self._nodes() if node.get("GPU" if gpus else "CPU")]

    def is_one_machine(self) -> bool:
        """Whether it listens on loopback alone, so that no other machine can ever join."""
        return self._on_loopback

    def sees_local_files(self) -> bool:
        return self._hostnames == {socket.gethostname()} and not self._startable

    def capacity(self, scenes: int = 0) -> int:
        """Tasks to have in flight. Those that wait are what makes the autoscaler add nodes."""
        live = self._settings.tasks_per_cpu * max(sum(self.amounts("CPU")), 1)
        if not self._startable:
            return live
        most = max(sum(amounts(self.hosts(gpus=False), "CPU")), self.cpus)
        wanted = max(live, min(scenes // _SCENES_PER_NEW_CPU, most))
        return min(wanted, most) if any(amounts(self._startable, "GPU")) else wanted

    def run(
        self, flows: Iterable[Flow[Outcome]], scenes: int, fence: Fence | None = None
    ) -> Iterator[Outcome]:
        """`run_flows`, which stops when the output is taken over or the tasks can never run."""
        if not self.hosts(gpus=False):
            raise UsageError("the cluster has no CPU for tasks, and no autoscaler that adds any")
        if not self.cpus:
            _log.warning("Waiting for the autoscaler to start a node")
        checked, capacity = time.monotonic(), self.capacity(scenes)

        def watch() -> int:
            nonlocal checked, capacity
            if time.monotonic() - checked > RECOUNT_SECONDS:
                checked, capacity = time.monotonic(), self.capacity(scenes)
                self._check_not_stranded()
                if fence:
                    fence.check()
            return capacity

        return run_flows(flows, watch, ended_tasks)

    def _check_not_stranded(self) -> None:
        fits = self.hosts(gpus=False) and self._largest >= self._most_memory
        if not fits and time.monotonic() - self._last_task > _SECONDS_TO_REJOIN:
            raise RunStoppedError(
                "the nodes that can hold the remaining tasks have left the cluster, and no "
                "autoscaler replaces them; the same command resumes"
            )

    def task(self, task: Any, memory: int, *arguments: object, **more: Any) -> Callable[[], Any]:
        # Powers of two, since Ray shares a worker only between tasks that ask for the same. No
        # more than the largest node has, since Ray would then wait for ever.
        asked = min(1 << (memory - 1).bit_length(), self._largest)
        self._last_task, self._most_memory = time.monotonic(), max(self._most_memory, asked)
        return partial(self._with_options(task, memory=asked or None, **more).remote, *arguments)

    def uses_gpus(self, settings: WorkerSettings) -> bool:
        """Tries one, also if the autoscaler has yet to bring it."""
        if settings.device == "cpu":
            return False
        exists = any(self.amounts("GPU")) or self.hosts(gpus=True)
        problem = self._probe() if exists else "the cluster has no GPU"
        if problem and settings.device == "cuda":
            raise UsageError(f"workers.device=cuda, but {problem}")
        if problem and exists:
            _log.warning("Using CPUs, since %s", problem)
        return not problem

    def _probe(self) -> str | None:
        if not any(self.amounts("GPU")):
            _log.warning("Waiting for the autoscaler to start a node with a GPU")
        probe, start = _why_unusable.remote(), time.monotonic()
        while not ray.wait([probe], timeout=_SECONDS_FOR_A_HELD_GPU)[0]:
            is_free = ray.available_resources().get("GPU", 0) >= _PROBE_SHARE
            is_held = not is_free and sum(self.amounts("GPU")) >= sum(
                amounts(self.hosts(True), "GPU")
            )
            if is_held or time.monotonic() - start > _SECONDS_FOR_A_NEW_GPU:
                ray.cancel(probe, force=True)
                return "other jobs hold all GPUs" if is_held else "no GPU has answered in time"
        self._recount()
        return ray.get(probe)

    def worker_share(self, settings: WorkerSettings, count: int, gpus: bool) -> dict[str, float]:
        """The resources of each of `count` workers: the largest equal share that fits."""
        cpus, cards = amounts(self.hosts(gpus), "CPU"), {"GPU": 1.0} if gpus else {}
        # Where one machine has fewer CPUs than workers, they take turns.
        alone = self.is_one_machine() and not self._startable
        least = (int(100 * min(sum(cpus) / count, 1)) / 100 if alone else 0) or 1
        shares = range(max(cpus, default=0), 1, -1)
        fitting = (each for each in shares if self._room_for({"CPU": each} | cards) >= count)
        share = {"CPU": settings.cpus or next(fitting, least)} | cards
        self.check_room(count, share)
        return share

    def check_room(self, count: int, share: dict[str, float]) -> None:
        if (room := self._room_for(share)) < count:
            raise UsageError(
                f"the cluster{', at its largest,' * bool(self._startable)} cannot hold {count} "
                f"worker(s) with {share['CPU']:g} CPU(s){' and a GPU' * ('GPU' in share)} each: "
                f"it has room for {room}"
            )

    def _room_for(self, share: dict[str, float]) -> int:
        hosts = self.hosts("GPU" in share)
        return sum(min(int(node.get(kind, 0) / share[kind]) for kind in share) for node in hosts)


def ended_tasks(tasks: list[Any]) -> list[Any]:
    """All that have ended, since a wait costs in proportion to the tasks in flight."""
    first, rest = ray.wait(tasks, timeout=RECOUNT_SECONDS, fetch_local=False)
    return first + ray.wait(rest, num_returns=len(rest), timeout=0, fetch_local=False)[0]


@ray.remote(num_cpus=0, num_gpus=_PROBE_SHARE)
def _why_unusable() -> str | None:
    from bound3d_ray.method.backends.gpu.card import why_unusable

    return why_unusable()
