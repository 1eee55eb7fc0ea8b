"""A scene's files as arrays: its cloud, thinned, with its clicks placed on it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from bound3d_ray.clicks.kinds import DrawnClicks, GivenClicks, SceneClicks, views_in
from bound3d_ray.clicks.on_scan import place_on_scan
from bound3d_ray.clicks.placement import PlacedClicks
from bound3d_ray.errors import Failure, InputError, naming
from bound3d_ray.formats.scans import Scan
from bound3d_ray.method.backends.backend import CPU, Backend
from bound3d_ray.method.boundaries.edges import EdgeView
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.nodes import Nodes
from bound3d_ray.method.objects.find import Named
from bound3d_ray.method.prepared import PreparedScene, prepare_scene
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.pipelines.plan import Run
from bound3d_ray.pipelines.results import Result
from bound3d_ray.scans.keys import Key
from bound3d_ray.scans.loading import ScanLoader
from bound3d_ray.scans.views import EdgeBatch, Keyframes, ViewBatch, choose_views, find_batch_edges
from bound3d_ray.scene import Cloud
from bound3d_ray.settings import Settings
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.label_store import BOUNDARY_VERSION, LabelStore, StoredBoundaries
from bound3d_ray.store.records import SceneRecord


class FirstPass(NamedTuple):
    """What a scene has already cost, as one of the class model's sample."""

    seconds: Mapping[str, float]
    found_boundaries: bool
    # The sample's only scene learns nothing from the model, so its first labels are its last.
    solved: "tuple[ReadScene, SolvedScene] | None" = None


@dataclass(frozen=True)
class SceneJob:
    scan: Scan
    clicks: SceneClicks
    key: Key
    has_boundaries: bool  # whether the store holds any for this scene, fresh or not
    first_pass: FirstPass = FirstPass({}, False)


@dataclass(frozen=True)
class ViewPlan:
    keyframes: Keyframes
    boundary_key: str
    boundaries_stored: bool
    seconds: dict[str, float]

    def batches(self, size: int) -> list[ViewBatch]:
        whole = self.keyframes.whole()
        frames = (
            [] if self.boundaries_stored or not self.keyframes.shape_boundaries else whole.frames
        )
        return [replace(whole, frames=frames[at : at + size]) for at in range(0, len(frames), size)]


class SolvedScene(NamedTuple):
    record: SceneRecord
    result: Result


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
    named: Named

    def prepare(
        self, settings: Settings, backend: Backend = CPU, watch: Stopwatch | None = None
    ) -> PreparedScene:
        with naming(self.record.scan):
            return prepare_scene(self.nodes, self.edges, settings, self.boundaries, backend, watch)

    def keep_boundaries(self, store: LabelStore, boundaries: Boundaries) -> None:
        if not self.boundaries:
            stored = StoredBoundaries(boundaries, self.cloud if self.is_fused else None)
            store.write_boundaries(self.record.scene, self.boundary_key, stored)


def boundary_key(job: SceneJob, settings: Settings, keyframes: list[str]) -> str:
    views = (settings.views, keyframes) if keyframes else None
    return fingerprint(
        BOUNDARY_VERSION, job.scan.identity(), settings.cloud, settings.boundaries, views
    )


def plan_views(job: SceneJob, run: Run) -> ViewPlan:
    watch = Stopwatch()
    with watch("read"):
        keyframes = choose_views(job.scan, run.settings.views, views_in(job.clicks))
        shaping = keyframes.capture.frames if keyframes.shape_boundaries else []
        key = boundary_key(job, run.settings, [frame.name for frame in shaping])
        stored = job.has_boundaries and run.store.has_boundaries(job.scan.name, key)
    return ViewPlan(keyframes, key, stored, watch.seconds)


def read_scene(
    job: SceneJob, run: Run, views: ViewPlan | None, *outcomes: EdgeBatch | Failure
) -> ReadScene:
    if failures := [outcome for outcome in outcomes if isinstance(outcome, Failure)]:
        raise InputError(failures[0].cause)
    batches = [outcome for outcome in outcomes if isinstance(outcome, EdgeBatch)]
    scan, settings, keyframes = job.scan, run.settings, views.keyframes if views else None
    spent = (part.seconds for part in (job.first_pass, views, *batches) if part)
    watch = Stopwatch(*spent)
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
    if stored and len(stored.boundaries.patch_of) != len(loaded.nodes.coord):
        # An earlier release read other points from the same file.
        unstored = replace(views, boundaries_stored=False) if views else None
        return read_scene(replace(job, has_boundaries=False), run, unstored, *batches)
    with watch("propagation"):
        clicks, notes, named = place_on_scan(job.clicks, scan.name, loaded, keyframes, settings)
    record = job.key.written_into(loader.record(loaded), scan)
    record = replace(
        record,
        clicks=len(clicks.points),
        corrects=isinstance(job.clicks, GivenClicks) and job.clicks.corrects,
        reused_boundaries=stored is not None and not job.first_pass.found_boundaries,
        notes=record.notes + notes,
    )
    spreads = not (isinstance(job.clicks, DrawnClicks) and job.clicks.budget.kind == "all")
    edges = loaded.edges if keyframes and keyframes.shape_boundaries else []
    boundaries = stored.boundaries if stored else None
    return ReadScene(
        record,
        loaded.cloud,
        not scan.clouds,
        loaded.nodes,
        edges,
        key,
        boundaries,
        clicks,
        spreads,
        named,
    )


def read_here(job: SceneJob, run: Run) -> ReadScene:
    """With the views' edges found in this process."""
    views = plan_views(job, run) if job.scan.frame_files else None
    parts = views.batches(run.settings.views.max_keyframes) if views else []
    return read_scene(job, run, views, *(find_batch_edges(p, run.settings.views) for p in parts))
