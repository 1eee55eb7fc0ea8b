"""One scene from its files to its results."""

from collections.abc import Callable, Sequence

import numpy as np

from bound3d_ray.boundaries.edges import EdgeView
from bound3d_ray.boundaries.find import find_boundaries
from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.label_table import encode_labels
from bound3d_ray.formats.ply import read_cloud
from bound3d_ray.geometry.graph import build_graph
from bound3d_ray.labelling.fusion import fuse
from bound3d_ray.labelling.jobs import DrawnClicks, Run, SceneJob, Stopwatch
from bound3d_ray.labelling.scene_clicks import place_drawn, place_given
from bound3d_ray.labelling.view_steps import EdgeBatch, ViewPlan, boundary_key
from bound3d_ray.propagation.rounds import clicks_alone, propagate
from bound3d_ray.report.picture import draw_labels
from bound3d_ray.scene import Cloud
from bound3d_ray.store.label_store import FORMAT_VERSION, SceneRecord, StoredBoundaries


def label_scene(
    job: SceneJob,
    run: Run,
    views: ViewPlan | None,
    batches: Sequence[EdgeBatch],
    another_round: Callable[[Sequence[float]], bool],
) -> SceneRecord:
    name, settings, store, watch = job.scan.name, run.settings, run.store, Stopwatch()
    for earlier in [views.seconds if views else {}] + [batch.seconds for batch in batches]:
        for stage, seconds in earlier.items():
            watch.seconds[stage] += seconds
    edges = [view for batch in batches for view in batch.views]
    key = views.boundary_key if views else boundary_key(job, settings, [])
    with watch("read"):
        stored = store.read_boundaries(name, key) if job.has_boundaries else None
    if views and views.boundaries_stored and not stored:
        raise InputError(f"{store.path('boundaries', name)}: changed during the run; run again")
    cloud = _cloud(job, run, stored, edges, watch)

    with watch("boundaries"), naming(job.scan.path):
        graph = build_graph(cloud.coord, cloud.colour, settings.cloud)
        boundaries = stored.boundaries if stored else find_boundaries(graph, edges, settings)
    if not stored:
        with watch("write"):
            fused = None if job.scan.cloud() else cloud
            store.write_boundaries(name, key, StoredBoundaries(boundaries, fused))

    with watch("propagation"):
        if isinstance(job.clicks, DrawnClicks):
            clicks, notes = place_drawn(job.clicks, graph, settings.seed, name), list[str]()
        else:
            clicks, notes = place_given(job.clicks, graph, views, settings.clicks.snap_distance)
        if isinstance(job.clicks, DrawnClicks) and job.clicks.budget.kind == "all":
            labels = clicks_alone(graph, boundaries, clicks.points, clicks.labels)
        else:
            labels = propagate(
                graph, boundaries, clicks.points, clicks.labels, settings, another_round
            )

    with watch("write"):
        table = encode_labels(cloud, labels, clicks.classes, FORMAT_VERSION)
        picture = (
            draw_labels(graph, boundaries, labels, clicks.classes, run.classes)
            if run.pictures
            else None
        )
        store.write_labels(name, table, picture)
    skipped = int(np.count_nonzero(graph.node_of_point < 0))
    counts = np.bincount(labels.label + 1, minlength=len(clicks.classes) + 1)[1:]
    record = SceneRecord(
        scene=name,
        fingerprint=job.fingerprint,
        scan=job.scan.path,
        labels_bytes=len(table),
        points=len(cloud.coord),
        skipped_points=skipped,
        clicks=len(clicks.points),
        labelled=dict(zip(clicks.classes, counts.tolist(), strict=True)),
        arrival_rates=labels.arrival_rates,
        keyframes=len(views.capture.frames) if views else 0,
        lost_frames=len(views.capture.lost) if views else 0,
        reused_boundaries=stored is not None,
        notes=passed_over(skipped, views) + notes,
        seconds={stage: round(seconds, 4) for stage, seconds in watch.seconds.items()},
    )
    store.write_record(record)
    return record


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
