"""Runs a prediction plan on Ray. A worker keeps its model from one scan to the next."""

import time
from collections.abc import Callable
from functools import partial

import ray
import torch

from bound3d_ray.cluster.resources import Cluster, amounts, scan_memory
from bound3d_ray.cluster.scheduler import Flow, one_task, persist
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.cluster.tasks import Outcome, attempt
from bound3d_ray.config import Config
from bound3d_ray.labelling.jobs import Run
from bound3d_ray.labelling.plan import Plan
from bound3d_ray.labelling.summary import Summary, conclude
from bound3d_ray.learning.prediction import ScanJob, predict_scan

_NETWORK_BYTES = 1 << 29
_GPU_SHARE = 0.5  # one worker finds boundaries while the other runs its network


def run_prediction(plan: Plan[ScanJob], config: Config, on_scene: Callable[[str], None]) -> Summary:
    start, outcomes = time.perf_counter(), {}
    if plan.jobs:
        with ray_session(config.cluster):
            cluster, run = Cluster(config.cluster), ray.put(plan.run)
            gpus = cluster.uses_gpus(config.workers)
            widest = max(amounts(cluster.hosts(gpus), "CPU"), default=1)
            threads = max(min(cluster.cpus // len(plan.jobs), widest), 1)
            share = {"num_cpus": threads, "num_gpus": _GPU_SHARE * gpus}

            def flow(job: ScanJob, room: int) -> Flow[tuple[str, Outcome]]:
                memory = room * (scan_memory(job.scan) + _NETWORK_BYTES)
                arguments = job, run, "cuda" if gpus else "cpu", threads
                return one_task(job.scan.name, cluster.task(_task, memory, *arguments, **share))

            flows = (persist(partial(flow, job)) for job in plan.jobs)
            for name, outcomes[name] in cluster.run(flows, len(plan.jobs), plan.run.store.fence):
                on_scene(name)
    return conclude(plan, outcomes, {}, time.perf_counter() - start)


# By default, Ray ends a worker after one task on a GPU.
@ray.remote(max_calls=0, max_retries=0)
def _task(job: ScanJob, run: Run, device: str, threads: int) -> Outcome:
    torch.set_num_threads(threads)
    return attempt(lambda: predict_scan(job, run, device))
