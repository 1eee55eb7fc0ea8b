"""Draws a report's scenes on Ray."""

import os
from collections.abc import Iterator
from functools import partial

import ray

from bound3d_ray.cluster.resources import Cluster, file_memory
from bound3d_ray.cluster.scheduler import Flow, one_task, persist
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.cluster.tasks import attempt, remote_once
from bound3d_ray.config import ClusterSettings
from bound3d_ray.labelling.jobs import Failure
from bound3d_ray.report.facts import SceneFacts
from bound3d_ray.report.scene_step import Reporting, ReportJob, report_scene

_FEW_POINTS = 1_500_000  # are drawn in less time than an embedded Ray takes to start

Drawn = tuple[str, SceneFacts | Failure]


def draw_scenes(
    jobs: list[ReportJob], run: Reporting, settings: ClusterSettings
) -> Iterator[Drawn]:
    has_cluster = ray.is_initialized() or settings.address or os.environ.get("RAY_ADDRESS")
    if not jobs or (not has_cluster and sum(job.record.points for job in jobs) <= _FEW_POINTS):
        yield from ((job.record.scene, _draw(job, run)) for job in jobs)
        return
    with ray_session(settings):
        cluster, shared = Cluster(settings), ray.put(run)

        def flow(job: ReportJob, room: int) -> Flow[Drawn]:
            memory = room * file_memory(16 * job.record.points)  # as for a PLY of them
            return one_task(job.record.scene, cluster.task(_task, memory, job, shared))

        yield from cluster.run((persist(partial(flow, job)) for job in jobs), len(jobs))


def _draw(job: ReportJob, run: Reporting) -> SceneFacts | Failure:
    return attempt(lambda: report_scene(job, run))


_task = remote_once(_draw)
