"""The tasks of each scene: one for a cloud, and more for frames or for a GPU."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from bound3d_ray.cluster.costs import SMALL_TASK_BYTES, scan_memory
from bound3d_ray.cluster.each_scene import SceneCall, bundle_size, for_each_scene
from bound3d_ray.cluster.executor import Executor, Ledger
from bound3d_ray.cluster.ledgers import Ledgers
from bound3d_ray.cluster.scheduler import Flow
from bound3d_ray.errors import Failure
from bound3d_ray.pipelines.labelling.scene_reading import SceneJob, plan_views, read_scene
from bound3d_ray.pipelines.labelling.scene_step import finish_scene, label_scene, solve_on_card
from bound3d_ray.pipelines.plan import Run
from bound3d_ray.scans.views import find_batch_edges
from bound3d_ray.store.records import SceneRecord

if TYPE_CHECKING:
    from bound3d_ray.cluster.gpu_pool import GpuPool

Pools = Mapping[str, "GpuPool | None"]

_SCENES_PER_GPU_WORKER = 2  # one is solved while the next is read


class SceneFlows:
    def __init__(
        self,
        executor: Executor,
        run: Run,
        step: Callable[..., Any],
        views_per_task: int,
    ) -> None:
        """`step` takes what `label_scene` takes."""
        self.ledgers = Ledgers(executor, run.settings.rounds)
        self._executor, self._run, self._shared_run = executor, run, executor.shared(run)
        self._step, self._views_per_task = step, views_per_task

    def run(
        self, jobs: Sequence[SceneJob], doing: str, gpus: Pools | None = None
    ) -> dict[str, Any]:
        """`gpus` are for the scenes that gain from one, if the step is `label_scene`."""
        step, fence = partial(self._step, self._run), self._run.store.fence
        return dict(
            for_each_scene(
                self._executor, doing, step, self._calls(jobs, gpus or {}), len(jobs), fence
            )
        )

    def _calls(self, jobs: Sequence[SceneJob], gpus: Pools) -> Iterator[SceneCall]:
        for started, job in enumerate(jobs):
            pool, ledger = gpus.get(job.scan.name), self.ledgers.next()
            has_parts = job.scan.frame_files or (pool and pool.has_room(_SCENES_PER_GPU_WORKER))
            yield SceneCall(
                job.scan.name,
                scan_memory(job.scan),
                (job, ledger),
                partial(self._in_parts, job, ledger, pool, len(jobs) - started)
                if has_parts
                else None,
                partial(self._stored_record, job) if self._step is label_scene else None,
            )

    def _in_parts(
        self, job: SceneJob, ledger: Ledger, gpus: "GpuPool | None", scenes_left: int, room: int
    ) -> Flow[Any]:
        executor, run = self._executor, self._shared_run
        task, small, memory = executor.task, room * SMALL_TASK_BYTES, room * scan_memory(job.scan)
        views, batches = None, []
        if job.scan.frame_files:
            [planned] = yield [task(plan_views, small, job, run)]
            if isinstance(views := executor.outcome(planned), Failure):
                return views
            size = self._views_per_task * bundle_size(executor.cpus, scenes_left)
            if parts := views.batches(size):
                settings = self._run.settings.views
                batches = yield [task(find_batch_edges, small, part, settings) for part in parts]
        with gpus.worker(_SCENES_PER_GPU_WORKER) if gpus else nullcontext() as worker:
            if gpus and worker:
                [scene] = yield [task(read_scene, memory, job, run, views, *batches)]
                answer = yield from gpus.solve(worker, solve_on_card, scene, run, ledger)
                last = task(finish_scene, memory, run, ledger, scene, *answer)
            else:
                last = task(self._step, memory, run, job, ledger, views, *batches)
        [ended] = yield [last]
        return executor.outcome(ended)

    def _stored_record(self, job: SceneJob) -> SceneRecord | None:
        kinds = ["boundaries"] + ["pictures"] * self._run.pictures
        record = self._run.store.whole_record(job.scan.name, *kinds)
        return record if record and record.fingerprint == job.key.fingerprint else None
