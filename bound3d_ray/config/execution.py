"""Where work runs, and on how much of the machine. None of it changes a result."""

from dataclasses import dataclass, replace
from typing import Literal

from bound3d_ray.settings import setting


@dataclass(frozen=True)
class ClusterSettings:
    address: str | None = setting(None, "Cluster to join; by default RAY_ADDRESS, or else none")
    executor: Literal["auto", "local", "ray"] = setting(
        "auto", "`local` for this process, `ray`, or `auto` for Ray where it repays its start"
    )
    cpus: int | None = setting(None, "CPUs to use without a cluster; by default all", ge=1)
    views_per_task: int = setting(25, "Views that one task reads", ge=1)
    tasks_per_cpu: int = setting(2, "Tasks in flight for each CPU of the cluster", ge=1)


@dataclass(frozen=True)
class WorkerSettings:
    count: int | None = setting(None, "Training workers; by default one a GPU, or else one", ge=1)
    device: Literal["auto", "cpu", "cuda"] = setting("auto", "`cpu`, `cuda`, or `auto`")
    per_gpu: int = setting(4, "Workers of `label` or `predict` that share one GPU", ge=1, le=64)
    triton: bool = setting(True, "Whether `label` uses Triton kernels on GPUs that run them")
    cpus: int | None = setting(None, "CPUs for each in training; by default an equal share", ge=1)
    cache_megabytes: int = setting(1024, "Scenes that each keeps in memory", ge=0)
    prefetch: int = setting(4, "Batches that each prepares ahead", ge=1, le=64)
    report_every: int = setting(50, "Steps between reports of the losses", ge=1)
    checkpoint_every: int = setting(200, "Steps between checkpoints", ge=1)
    restarts: int = setting(3, "Failures in a row that training resumes from", ge=0)

    def unless_insisting(self) -> "WorkerSettings":
        """For a job that is too small to repay the start of a GPU."""
        return replace(self, device="cpu") if self.device == "auto" else self
