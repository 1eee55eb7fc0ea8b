"""Runs a labelling plan on Ray."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial

import ray

from bound3d_ray.cluster import tasks
from bound3d_ray.cluster.coordinator import Coordinators
from bound3d_ray.cluster.each_scene import bundle_size
from bound3d_ray.cluster.gpu_pool import GpuPool
from bound3d_ray.cluster.resources import SMALL_TASK_BYTES, Cluster, scan_memory
from bound3d_ray.cluster.scheduler import Flow, Lost, persist, result_of
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.cluster.tasks import Outcome
from bound3d_ray.config.loading import Config
from bound3d_ray.pipelines.labelling.jobs import Failure, SceneJob
from bound3d_ray.pipelines.labelling.plan import Plan
from bound3d_ray.pipelines.summary import Summary, conclude
from bound3d_ray.store.label_store import SceneRecord

_LEAST_BUNDLE = 4  # a task costs Ray about a tenth of what a room takes


def run_plan(plan: Plan[SceneJob], config: Config, on_scene: Callable[[str], None]) -> Summary:
    start, outcomes, rates = time.perf_counter(), dict[str, Outcome](), {}
    if plan.jobs:
        with ray_session(config.cluster), closing(_SceneFlows(plan, config)) as flows:
            for ended in flows.cluster.run(
                flows.of(plan.jobs), len(plan.jobs), plan.run.store.fence
            ):
                outcomes |= ended
                for name in ended:
                    on_scene(name)
            rates = flows.coordinators.rates()
    return conclude(plan, outcomes, rates, time.perf_counter() - start)


class _SceneFlows:
    def __init__(self, plan: Plan[SceneJob], config: Config) -> None:
        self.coordinators = Coordinators(plan.run.settings.rounds)
        self._run, self._settings = ray.put(plan.run), config.cluster
        self._stored = plan.run
        self.cluster = Cluster(config.cluster)
        self._gpus = GpuPool(self.cluster, config.workers, len(plan.jobs))

    def close(self) -> None:
        self._gpus.close()

    def of(self, jobs: Sequence[SceneJob]) -> Iterator[Flow[dict[str, Outcome]]]:
        """Small scenes share a task. On a large cluster more do, and a view task reads more."""
        bundle: list[SceneJob] = []
        for started, job in enumerate(jobs):
            cpus, left = self.cluster.cpus, len(jobs) - started
            if (
                job.scan.frame_files
                or self._gpus.wanted
                or scan_memory(job.scan) > SMALL_TASK_BYTES
            ):
                yield self._one_by_one([job], bundle_size(cpus, left))
                continue
            bundle.append(job)
            if len(bundle) >= bundle_size(cpus, left, _LEAST_BUNDLE):
                yield self._together(bundle) if len(bundle) > 1 else self._one_by_one(bundle, 1)
                bundle = []
        yield self._one_by_one(bundle, 1)

    def _together(self, jobs: list[SceneJob]) -> Flow[dict[str, Outcome]]:
        arguments = jobs, self._run, self.coordinators.next(self.cluster.cpus)
        outcomes = result_of(
            (yield [self.cluster.task(tasks.clouds_task, SMALL_TASK_BYTES, *arguments)])
        )
        if isinstance(outcomes, Lost):  # one of them may be to blame
            done = {job.scan.name: own for job in jobs if (own := self._finished(job))}
            unfinished = [job for job in jobs if job.scan.name not in done]
            return done | (yield from self._one_by_one(unfinished, 1))
        return {job.scan.name: outcome for job, outcome in zip(jobs, outcomes, strict=True)}

    def _finished(self, job: SceneJob) -> SceneRecord | None:
        kinds = ["boundaries"] + ["pictures"] * self._stored.pictures
        record = self._stored.store.whole_record(job.scan.name, *kinds)
        return record if record and record.fingerprint == job.key.fingerprint else None

    def _one_by_one(self, jobs: list[SceneJob], size: int) -> Flow[dict[str, Outcome]]:
        outcomes = {}
        for job in jobs:
            name, outcomes[name] = yield from persist(partial(self._label, job, size))
        return outcomes

    def _label(self, job: SceneJob, size: int, room: int) -> Flow[tuple[str, Outcome]]:
        task, run, small = self.cluster.task, self._run, room * SMALL_TASK_BYTES
        views, batches = None, []
        if job.scan.frame_files:
            views = result_of((yield [task(tasks.plan_task, small, job, run)]))
            if isinstance(views, Failure):
                return job.scan.name, views
            if parts := views.batches(size * self._settings.views_per_task):
                batches = yield [task(tasks.views_task, small, part, run) for part in parts]
        memory, coordinator = (
            room * scan_memory(job.scan),
            self.coordinators.next(self.cluster.cpus),
        )
        with self._gpus.worker() as worker:
            if worker:
                [scene] = yield [task(tasks.read_task, memory, job, run, views, *batches)]
                answer = yield from self._gpus.solve(worker, scene, run, coordinator)
                last = task(tasks.finish_task, memory, run, coordinator, scene, *answer)
            else:
                last = task(tasks.scene_task, memory, job, run, coordinator, views, *batches)
        return job.scan.name, result_of((yield [last]))
