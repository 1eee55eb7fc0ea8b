"""The labelling steps as Ray tasks. They return a Failure rather than raise."""

import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2
import ray

from bound3d_ray.cluster.coordinator import Coordinator
from bound3d_ray.errors import InputError
from bound3d_ray.formats.scannet_frames import Capture
from bound3d_ray.labelling.jobs import Failure, Run, SceneJob
from bound3d_ray.labelling.scene_reading import read_scene
from bound3d_ray.labelling.scene_step import solve_scene, write_scene
from bound3d_ray.labelling.view_steps import EdgeBatch, ViewPlan, find_batch_edges, plan_views
from bound3d_ray.store.label_store import SceneRecord

Result = TypeVar("Result")


def attempt(step: Callable[[], Result]) -> Result | Failure:
    cv2.setNumThreads(1)  # a task has one CPU
    try:
        return step()
    except InputError as error:
        return Failure(str(error))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Failure(
            f"{type(error).__name__} in {Path(place.filename).name}:{place.lineno}: {error}"
        )


@ray.remote
def plan_task(job: SceneJob, run: Run) -> ViewPlan | Failure:
    return attempt(lambda: plan_views(job, run))


@ray.remote
def views_task(capture: Capture, run: Run) -> EdgeBatch | Failure:
    return attempt(lambda: find_batch_edges(capture, run.settings.views))


@ray.remote
def scene_task(
    job: SceneJob,
    run: Run,
    coordinator: Coordinator,
    views: ViewPlan | None,
    *batches: EdgeBatch | Failure,
) -> SceneRecord | Failure:
    if failures := [batch for batch in batches if isinstance(batch, Failure)]:
        return failures[0]
    edges = [batch for batch in batches if isinstance(batch, EdgeBatch)]
    another_round = partial(coordinator.another_round, job.scan.name)

    def label() -> SceneRecord:
        scene = read_scene(job, run, views, edges)
        return write_scene(run, scene, solve_scene(scene, run.settings, another_round))

    return attempt(label)
