"""Runs a prediction plan on Ray. A worker keeps its model from one scan to the next."""

import time
from collections.abc import Callable
from functools import partial

import torch

from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.resources import Cluster, amounts, scan_memory
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.loading import Config
from bound3d_ray.pipelines.labelling.jobs import Run
from bound3d_ray.pipelines.labelling.plan import Plan
from bound3d_ray.pipelines.predict import ScanJob, predict_scan
from bound3d_ray.pipelines.summary import Summary, conclude
from bound3d_ray.store.label_store import SceneRecord

_NETWORK_BYTES = 1 << 29
_GPU_SHARE = 0.5  # one worker finds boundaries while the other runs its network


def run_prediction(plan: Plan[ScanJob], config: Config, on_scene: Callable[[str], None]) -> Summary:
    start, outcomes = time.perf_counter(), {}
    if plan.jobs:
        with ray_session(config.cluster):
            cluster = Cluster(config.cluster)
            gpus = cluster.uses_gpus(config.workers)
            widest = max(amounts(cluster.hosts(gpus), "CPU"), default=1)
            threads = max(min(cluster.cpus // len(plan.jobs), widest), 1)
            for name, outcomes[name] in for_each_scene(
                cluster,
                partial(_predict, plan.run, "cuda" if gpus else "cpu", threads),
                (
                    SceneCall(job.scan.name, scan_memory(job.scan) + _NETWORK_BYTES, (job,))
                    for job in plan.jobs
                ),
                len(plan.jobs),
                plan.run.store.fence,
                num_cpus=threads,
                num_gpus=_GPU_SHARE * gpus,
            ):
                on_scene(name)
    return conclude(plan, outcomes, {}, time.perf_counter() - start)


def _predict(run: Run, device: str, threads: int, job: ScanJob) -> SceneRecord:
    torch.set_num_threads(threads)
    return predict_scan(job, run, device)
