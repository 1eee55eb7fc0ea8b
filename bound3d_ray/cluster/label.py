"""Runs a labelling plan on Ray."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache, partial
from typing import Any

import ray
from ray.exceptions import RayError

from bound3d_ray.cluster.coordinator import Coordinator
from bound3d_ray.cluster.scheduler import RECOUNT_SECONDS, Flow, run_flows
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.cluster.tasks import plan_task, scene_task, views_task
from bound3d_ray.config import ClusterSettings
from bound3d_ray.labelling.jobs import Failure, SceneJob
from bound3d_ray.labelling.plan import Plan
from bound3d_ray.labelling.summary import Summary, summarise
from bound3d_ray.store.label_store import SceneRecord

Outcome = SceneRecord | Failure

_SMALL_TASK_BYTES = 1 << 29
_BYTES_PER_SCAN_BYTE = 24
_FUSION_BYTES = 1 << 31


def run_plan(plan: Plan, settings: ClusterSettings, on_scene: Callable[[str], None]) -> Summary:
    start, outcomes, rates = time.perf_counter(), {}, {}
    if plan.jobs:
        with ray_session(settings):
            flows = _SceneFlows(plan, settings)
            for name, outcome in run_flows(map(flows.label, plan.jobs), flows.capacity):
                outcomes[name] = outcome
                on_scene(name)
            rates = flows.coordinator.rates()
    summary = summarise(plan, outcomes, rates, time.perf_counter() - start)
    plan.run.store.write_json("summary.json", asdict(summary))
    return summary


class _SceneFlows:
    def __init__(self, plan: Plan, settings: ClusterSettings) -> None:
        self.coordinator = Coordinator(plan.run.settings.rounds)
        self._run, self._settings = ray.put(plan.run), settings
        self._nodes_at = lru_cache(1)(lambda _: [n["Resources"] for n in ray.nodes() if n["Alive"]])

    def _nodes(self) -> list[dict[str, float]]:
        return self._nodes_at(time.monotonic() // RECOUNT_SECONDS)

    def capacity(self) -> int:
        cpus = sum(node.get("CPU", 0) for node in self._nodes())
        return self._settings.tasks_per_cpu * max(int(cpus), 1)

    def _task(self, task: Any, memory: int, *arguments: object) -> Callable[[], Any]:
        # Powers of two, since Ray shares a worker only between tasks that ask for the same. No
        # more than the largest node has, since Ray would then wait for ever.
        largest = max(node.get("memory", 0) for node in self._nodes())
        asked = min(1 << (memory - 1).bit_length(), int(largest))
        return partial(task.options(memory=asked).remote, *arguments)

    def label(self, job: SceneJob) -> Flow[tuple[str, Outcome]]:
        views, batches = None, []
        if job.scan.frame_files:
            views = _result((yield [self._task(plan_task, _SMALL_TASK_BYTES, job, self._run)]))
            if isinstance(views, Failure):
                return job.scan.name, views
            if parts := views.batches(self._settings.views_per_task):
                batches = yield [
                    self._task(views_task, _SMALL_TASK_BYTES, p, self._run) for p in parts
                ]
        scan_bytes = sum(cloud.size for cloud in job.scan.clouds)
        memory = (
            max(_SMALL_TASK_BYTES, _BYTES_PER_SCAN_BYTE * scan_bytes)
            if scan_bytes
            else _FUSION_BYTES
        )
        arguments = job, self._run, self.coordinator, views, *batches
        return job.scan.name, _result((yield [self._task(scene_task, memory, *arguments)]))


def _result(references: list[Any]) -> Any:
    try:
        return ray.get(references[0])
    except RayError as error:
        reason = str(getattr(error, "cause", None) or error).strip().splitlines()[0]
        return Failure(f"its task did not finish: {reason}")
