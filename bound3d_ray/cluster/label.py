"""Runs a labelling plan on Ray."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict

import ray

from bound3d_ray.cluster.coordinator import Coordinator
from bound3d_ray.cluster.gpu_pool import GpuPool
from bound3d_ray.cluster.resources import SMALL_TASK_BYTES, Cluster, scan_memory
from bound3d_ray.cluster.scheduler import Flow, result_of, run_flows
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.cluster.tasks import finish_task, plan_task, read_task, scene_task, views_task
from bound3d_ray.config import Config
from bound3d_ray.labelling.jobs import Failure, SceneJob
from bound3d_ray.labelling.plan import Plan
from bound3d_ray.labelling.summary import Summary, summarise
from bound3d_ray.store.label_store import SceneRecord

Outcome = SceneRecord | Failure


def run_plan(plan: Plan[SceneJob], config: Config, on_scene: Callable[[str], None]) -> Summary:
    start, outcomes, rates = time.perf_counter(), {}, {}
    if plan.jobs:
        with ray_session(config.cluster), closing(_SceneFlows(plan, config)) as flows:
            for name, outcome in run_flows(map(flows.label, plan.jobs), flows.cluster.capacity):
                outcomes[name] = outcome
                on_scene(name)
            rates = flows.coordinator.rates()
    summary = summarise(plan, outcomes, rates, time.perf_counter() - start)
    plan.run.store.write_json("summary.json", asdict(summary))
    return summary


class _SceneFlows:
    def __init__(self, plan: Plan[SceneJob], config: Config) -> None:
        self.coordinator = Coordinator(plan.run.settings.rounds)
        self._run, self._settings = ray.put(plan.run), config.cluster
        self.cluster = Cluster(config.cluster)
        self._gpus = GpuPool(self.cluster, config.workers, len(plan.jobs))

    def close(self) -> None:
        self._gpus.close()

    def label(self, job: SceneJob) -> Flow[tuple[str, Outcome]]:
        views, batches = None, []
        if job.scan.frame_files:
            views = result_of(
                (yield [self.cluster.task(plan_task, SMALL_TASK_BYTES, job, self._run)])
            )
            if isinstance(views, Failure):
                return job.scan.name, views
            if parts := views.batches(self._settings.views_per_task):
                batches = yield [
                    self.cluster.task(views_task, SMALL_TASK_BYTES, p, self._run) for p in parts
                ]
        task, run, memory = self.cluster.task, self._run, scan_memory(job.scan)
        with self._gpus.worker() as worker:
            if worker:
                [scene] = yield [task(read_task, memory, job, run, views, *batches)]
                answer = yield from self._gpus.solve(worker, scene, run, self.coordinator)
                last = task(finish_task, memory, run, self.coordinator, scene, *answer)
            else:
                last = task(scene_task, memory, job, run, self.coordinator, views, *batches)
        return job.scan.name, result_of((yield [last]))
