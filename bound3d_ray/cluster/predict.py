"""Runs a prediction plan on Ray. A worker keeps its model from one scan to the next."""

import time
from collections.abc import Callable
from dataclasses import asdict

import ray
import torch

from bound3d_ray.cluster.resources import Cluster, scan_memory
from bound3d_ray.cluster.scheduler import one_task, run_flows
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.cluster.tasks import attempt
from bound3d_ray.config import Config
from bound3d_ray.labelling.jobs import Failure, Run
from bound3d_ray.labelling.plan import Plan
from bound3d_ray.labelling.summary import Summary, summarise
from bound3d_ray.learning.prediction import ScanJob, predict_scan
from bound3d_ray.store.label_store import SceneRecord

_NETWORK_BYTES = 1 << 29
_GPU_SHARE = 0.5  # one worker finds boundaries while the other runs its network


def run_prediction(plan: Plan[ScanJob], config: Config, on_scene: Callable[[str], None]) -> Summary:
    start, outcomes = time.perf_counter(), {}
    if plan.jobs:
        with ray_session(config.cluster):
            cluster, run = Cluster(config.cluster), ray.put(plan.run)
            gpus, cpus = cluster.uses_gpus(config.workers), cluster.amounts("CPU")
            threads = max(min(sum(cpus) // len(plan.jobs), max(cpus)), 1)
            share = {"num_cpus": threads, "num_gpus": _GPU_SHARE * gpus}

            def submit(job: ScanJob) -> Callable[[], object]:
                arguments = job, run, "cuda" if gpus else "cpu", threads
                return cluster.task(
                    _task, scan_memory(job.scan) + _NETWORK_BYTES, *arguments, **share
                )

            flows = (one_task(job.scan.name, submit(job)) for job in plan.jobs)
            for name, outcomes[name] in run_flows(flows, cluster.capacity):
                on_scene(name)
    summary = summarise(plan, outcomes, {}, time.perf_counter() - start)
    plan.run.store.write_json("summary.json", asdict(summary))
    return summary


@ray.remote(max_calls=0)  # by default, Ray ends a worker after one task on a GPU
def _task(job: ScanJob, run: Run, device: str, threads: int) -> SceneRecord | Failure:
    torch.set_num_threads(threads)
    return attempt(lambda: predict_scan(job, run, device))
