"""The functions that `label` runs as Ray tasks, with no Ray."""

from functools import partial

import cv2

from bound3d_ray.labelling.jobs import Run, SceneJob
from bound3d_ray.labelling.scene_reading import ReadScene, read_scene
from bound3d_ray.labelling.scene_step import solve_scene, write_scene
from bound3d_ray.labelling.view_steps import find_batch_edges, plan_views
from bound3d_ray.propagation.ledger import ArrivalLedger
from bound3d_ray.store.label_store import SceneRecord


def read_here(job: SceneJob, run: Run, views_per_batch: int) -> ReadScene:
    views = plan_views(job, run) if job.scan.frame_files else None
    parts = views.batches(views_per_batch) if views else []
    return read_scene(job, run, views, [find_batch_edges(p, run.settings.views) for p in parts])


def label_here(run: Run, job: SceneJob) -> SceneRecord:
    cv2.setNumThreads(1)
    scene = read_here(job, run, 25)
    another_round = partial(ArrivalLedger(run.settings.rounds).report, job.scan.name)
    return write_scene(run, scene, solve_scene(scene, run.settings, another_round))
