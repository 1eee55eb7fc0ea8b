"""A scene's files as arrays: its cloud, thinned, with its clicks placed on it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.boundaries.edges import EdgeView
from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.ply import read_cloud
from bound3d_ray.geometry.nodes import Nodes, thin
from bound3d_ray.labelling.fusion import fuse
from bound3d_ray.labelling.jobs import DrawnClicks, Run, SceneJob, Stopwatch
from bound3d_ray.labelling.placement import PlacedClicks
from bound3d_ray.labelling.scene_clicks import place_drawn, place_given
from bound3d_ray.labelling.view_steps import EdgeBatch, ViewPlan, boundary_key
from bound3d_ray.scene import Cloud
from bound3d_ray.store.label_store import SceneRecord, StoredBoundaries


class ReadScene(NamedTuple):
    record: SceneRecord  # as far as it is known before any label
    cloud: Cloud
    is_fused: bool
    nodes: Nodes
    edges: list[EdgeView]
    boundary_key: str
    boundaries: Boundaries | None  # those of an earlier run, if they still fit
    clicks: PlacedClicks
    spreads: bool  # under full supervision, the clicks are all the labels


def read_scene(
    job: SceneJob, run: Run, views: ViewPlan | None, batches: Sequence[EdgeBatch]
) -> ReadScene:
    name, settings, store = job.scan.name, run.settings, run.store
    watch = Stopwatch(views.seconds if views else {}, *(batch.seconds for batch in batches))
    edges = [view for batch in batches for view in batch.views]
    key = views.boundary_key if views else boundary_key(job, settings, [])
    with watch("read"):
        stored = store.read_boundaries(name, key) if job.has_boundaries else None
    if views and views.boundaries_stored and not stored:
        raise InputError(f"{store.path('boundaries', name)}: changed during the run; run again")
    cloud = _cloud(job, run, stored, edges, watch)
    with watch("graph"), naming(job.scan.path):
        nodes = thin(*cloud, settings.cloud.voxel)
    with watch("propagation"):
        if isinstance(job.clicks, DrawnClicks):
            clicks, notes = place_drawn(job.clicks, nodes, settings.seed, name), list[str]()
        else:
            clicks, notes = place_given(job.clicks, nodes, views, settings.clicks.snap_distance)
    skipped = int(np.count_nonzero(nodes.node_of_point < 0))
    record = SceneRecord(
        scene=name,
        fingerprint=job.fingerprint,
        scan=job.scan.path,
        points=len(cloud.coord),
        skipped_points=skipped,
        clicks=len(clicks.points),
        keyframes=len(views.capture.frames) if views else 0,
        lost_frames=len(views.capture.lost) if views else 0,
        reused_boundaries=stored is not None,
        notes=passed_over(skipped, views) + notes,
        seconds=watch.seconds,
    )
    spreads = not (isinstance(job.clicks, DrawnClicks) and job.clicks.budget.kind == "all")
    boundaries = stored.boundaries if stored else None
    return ReadScene(
        record, cloud, not job.scan.cloud(), nodes, edges, key, boundaries, clicks, spreads
    )


def _cloud(
    job: SceneJob,
    run: Run,
    stored: StoredBoundaries | None,
    edges: list[EdgeView],
    watch: Stopwatch,
) -> Cloud:
    if file := job.scan.cloud():
        with watch("read"):
            return read_cloud(file.path)
    if stored and stored.fused:
        return stored.fused
    with watch("fusion"), naming(job.scan.path):
        return fuse(edges, run.settings.views.fusion_voxel)


def passed_over(points: int, views: ViewPlan | None) -> list[str]:
    counts = {"point(s) without a finite position near the scan": points}
    if views:
        counts["frame(s) with a lost pose"] = len(views.capture.lost)
        counts["pose(s) without images"] = len(views.capture.imageless)
    return [f"passed over {count:,} {what}" for what, count in counts.items() if count]
