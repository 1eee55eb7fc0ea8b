"""Draws a report's scenes on Ray."""

import os
from collections.abc import Iterator
from functools import partial

import ray

from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.resources import Cluster, file_memory
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.cluster.tasks import attempt
from bound3d_ray.config.loading import ClusterSettings
from bound3d_ray.pipelines.labelling.jobs import Failure
from bound3d_ray.report.facts import SceneFacts
from bound3d_ray.report.scene_step import Reporting, ReportJob, report_scene

_FEW_POINTS = 1_500_000  # are drawn in less time than an embedded Ray takes to start

Drawn = tuple[str, SceneFacts | Failure]


def draw_scenes(
    jobs: list[ReportJob], run: Reporting, settings: ClusterSettings
) -> Iterator[Drawn]:
    has_cluster = ray.is_initialized() or settings.address or os.environ.get("RAY_ADDRESS")
    if not jobs or (not has_cluster and sum(job.record.points for job in jobs) <= _FEW_POINTS):
        yield from ((job.record.scene, attempt(partial(report_scene, job, run))) for job in jobs)
        return
    # As much memory as for a PLY of the points.
    calls = (SceneCall(j.record.scene, file_memory(16 * j.record.points), (j,)) for j in jobs)
    with ray_session(settings):
        draw = partial(report_scene, run=run)
        yield from for_each_scene(Cluster(settings), draw, calls, len(jobs))
