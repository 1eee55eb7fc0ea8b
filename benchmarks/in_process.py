"""The functions that `label` runs as Ray tasks, with no Ray."""

from functools import partial

import cv2

from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.pipelines.labelling.jobs import Run, SceneJob
from bound3d_ray.pipelines.labelling.scene_reading import read_here
from bound3d_ray.pipelines.labelling.scene_step import solve_scene, write_scene
from bound3d_ray.store.label_store import SceneRecord


def label_here(run: Run, job: SceneJob) -> SceneRecord:
    cv2.setNumThreads(1)
    scene = read_here(job, run, 25)
    another_round = partial(ArrivalLedger(run.settings.rounds).report, job.scan.name)
    return write_scene(run, scene, solve_scene(scene, run.settings, another_round))
