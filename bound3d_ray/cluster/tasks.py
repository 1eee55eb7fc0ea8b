"""The labelling steps as Ray tasks. They return a scene's Failure rather than raise it."""

import copy
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import cv2
import ray

from bound3d_ray.cluster.coordinator import Coordinator
from bound3d_ray.credentials import redacted
from bound3d_ray.errors import InputError, RunStoppedError
from bound3d_ray.pipelines.labelling.jobs import Failure, Run, SceneJob
from bound3d_ray.pipelines.labelling.scene_reading import ReadScene, read_scene
from bound3d_ray.pipelines.labelling.scene_step import SolvedScene, solve_scene, write_scene
from bound3d_ray.scans.views import (
    EdgeBatch,
    ViewBatch,
    ViewPlan,
    find_batch_edges,
    plan_views,
)
from bound3d_ray.store import outages
from bound3d_ray.store.label_store import SceneRecord

Result = TypeVar("Result")
Outcome = SceneRecord | Failure

remote_once = ray.remote(max_retries=0)  # the scheduler's `persist` tries again


def attempt(step: Callable[[], Result]) -> Result | Failure:
    cv2.setNumThreads(1)  # a task has one CPU
    outages.storage_exists.set()
    try:
        return step()
    except RunStoppedError:
        raise
    except InputError as error:
        return Failure(str(error))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return Failure(redacted(f"{type(error).__name__} in {where}: {error}"))


@remote_once
def plan_task(job: SceneJob, run: Run) -> ViewPlan | Failure:
    return attempt(lambda: plan_views(job, run))


@remote_once
def views_task(batch: ViewBatch, run: Run) -> EdgeBatch | Failure:
    return attempt(lambda: find_batch_edges(batch, run.settings.views))


@remote_once
def scene_task(
    job: SceneJob,
    run: Run,
    coordinator: Coordinator,
    views: ViewPlan | None,
    *batches: EdgeBatch | Failure,
) -> Outcome:
    return _finish(run, coordinator, _read(job, run, views, *batches), None, None)


@remote_once
def clouds_task(jobs: list[SceneJob], run: Run, coordinator: Coordinator) -> list[Outcome]:
    """Several scenes without frames."""
    return [_finish(run, coordinator, _read(job, run, None), None, None) for job in jobs]


def _read(
    job: SceneJob, run: Run, views: ViewPlan | None, *batches: EdgeBatch | Failure
) -> ReadScene | Failure:
    if failures := [batch for batch in batches if isinstance(batch, Failure)]:
        return failures[0]
    edges = [batch for batch in batches if isinstance(batch, EdgeBatch)]
    return attempt(lambda: read_scene(job, run, views, edges))


def _finish(
    run: Run,
    coordinator: Coordinator,
    scene: ReadScene | Failure,
    gpu_problem: str | None,
    solved: SolvedScene | None,
) -> Outcome:
    """Solves the scene unless a GPU has, and writes it."""
    if isinstance(scene, Failure):
        return scene
    if gpu_problem:
        scene.record.notes.append(f"finished on a CPU, since {gpu_problem}")
    another_round = partial(coordinator.another_round, scene.record.scene)
    return attempt(
        lambda: write_scene(run, scene, solved or solve_scene(scene, run.settings, another_round))
    )


def writable(value: Result) -> Result:
    """Ray hands arrays over read-only, and Numba would compile each kernel again for those."""
    return copy.deepcopy(value)


# The two ends of `scene_task`, for a scene that a GPU worker solves in between.
read_task = remote_once(_read)


@remote_once
def finish_task(run: Run, coordinator: Coordinator, *from_gpu: Any) -> Outcome:
    return _finish(run, coordinator, *writable(from_gpu))
