"""A scene's files as arrays: its cloud, thinned, with its clicks placed on it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bound3d_ray.clicks.on_scan import place_on_scan
from bound3d_ray.clicks.placement import PlacedClicks
from bound3d_ray.formats.capture import is_upright
from bound3d_ray.formats.scans import Scan
from bound3d_ray.method.boundaries.edges import EdgeView
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.nodes import Nodes
from bound3d_ray.pipelines.labelling.jobs import (
    DrawnClicks,
    Key,
    Run,
    SceneJob,
    Stopwatch,
    scan_version,
)
from bound3d_ray.scans.loading import ScanLoader
from bound3d_ray.scans.views import (
    EdgeBatch,
    ViewPlan,
    boundary_key,
    choose_views,
    find_batch_edges,
    plan_views,
)
from bound3d_ray.scene import Cloud
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import SceneRecord


class ReadScene(NamedTuple):
    record: SceneRecord  # as far as it is known before any label
    cloud: Cloud  # in the scan's own units and axes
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
    scan, settings, keyframes = job.scan, run.settings, views.keyframes if views else None
    watch = Stopwatch(views.seconds if views else {}, *(batch.seconds for batch in batches))
    key = views.boundary_key if views else boundary_key(job, settings, [])
    with watch("read"):
        may_fit = views.boundaries_stored if views else job.has_boundaries
        stored = run.store.read_boundaries(scan.name, key) if may_fit else None
    needs_views = keyframes and not (stored and keyframes.shape_boundaries)
    if keyframes and keyframes.capture.frames and needs_views and not batches:
        # Either the stored boundaries proved damaged, or clicked frames have yet to be checked.
        with watch("views"):
            batches = [find_batch_edges(keyframes.whole(), settings.views)]
    loader = ScanLoader(scan, keyframes, batches, settings, watch)
    loaded = loader.load(stored.fused if stored else None)
    with watch("propagation"):
        clicks, notes = place_on_scan(job.clicks, scan.name, loaded, keyframes, settings)
    record = keyed(loader.record("", loaded.nodes, loaded.axes, loaded.verdict), scan, job.key)
    record = replace(
        record,
        clicks=len(clicks.points),
        reused_boundaries=stored is not None,
        notes=record.notes + notes,
    )
    spreads = not (isinstance(job.clicks, DrawnClicks) and job.clicks.budget.kind == "all")
    edges = loaded.edges if keyframes and keyframes.shape_boundaries else []
    boundaries = stored.boundaries if stored else None
    return ReadScene(
        record, loaded.cloud, not scan.clouds, loaded.nodes, edges, key, boundaries, clicks, spreads
    )


def read_here(job: SceneJob, run: Run, views_per_batch: int) -> ReadScene:
    """With the views' edges found in this process."""
    views = plan_views(job, run) if job.scan.frame_files else None
    parts = views.batches(views_per_batch) if views else []
    return read_scene(job, run, views, [find_batch_edges(p, run.settings.views) for p in parts])


def cloud_loader(scan: Scan, settings: Settings, watch: Stopwatch) -> ScanLoader:
    """For the cloud alone. Frames are read only where they are the cloud, or tell its axes."""
    views, needs_frames = settings.views, not (scan.clouds and is_upright(scan))
    with watch("read"):
        keyframes = choose_views(scan, views) if needs_frames else None
        batches = (
            [find_batch_edges(keyframes.whole(), views)] if keyframes and keyframes.fuses else []
        )
    return ScanLoader(scan, keyframes, batches, settings, watch)


def keyed(record: SceneRecord, scan: Scan, key: Key) -> SceneRecord:
    return replace(
        record, **key._asdict(), scan_version=scan_version(scan), reading=scan.settings.unusual()
    )
