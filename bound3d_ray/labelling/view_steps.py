"""A scene's frames: which to read, and their edges."""

from dataclasses import dataclass, replace

import numpy as np

from bound3d_ray.boundaries.edges import EdgeView, find_edges
from bound3d_ray.boundaries.keyframes import choose_keyframes
from bound3d_ray.errors import InputError
from bound3d_ray.formats.scannet_frames import Capture, find_frame, read_capture, read_view
from bound3d_ray.labelling.jobs import GivenClicks, Run, SceneJob, Stopwatch
from bound3d_ray.settings import Settings, ViewSettings
from bound3d_ray.store.label_store import fingerprint


@dataclass(frozen=True)
class ViewPlan:
    capture: Capture  # with the keyframes alone
    frame_of_view: dict[str, str | None]  # for each `view` in the clicks
    boundary_key: str
    boundaries_stored: bool
    needs_edges: bool
    seconds: dict[str, float]

    def batches(self, size: int) -> list[Capture]:
        frames = self.capture.frames if self.needs_edges else []
        bare = replace(self.capture, lost=[], imageless=[])
        return [replace(bare, frames=frames[at : at + size]) for at in range(0, len(frames), size)]


@dataclass(frozen=True)
class EdgeBatch:
    views: list[EdgeView]
    seconds: dict[str, float]


def boundary_key(job: SceneJob, settings: Settings, keyframes: list[str]) -> str:
    views = (settings.views, keyframes) if keyframes else None
    return fingerprint(job.scan, settings.cloud, settings.boundaries, views)


def plan_views(job: SceneJob, run: Run) -> ViewPlan:
    watch, settings = Stopwatch(), run.settings.views
    with watch("read"):
        capture = read_capture(job.scan.path, list(job.scan.frame_files))
        has_cloud = job.scan.cloud() is not None
        if not capture.frames and not has_cloud:
            raise InputError(
                f"{job.scan.path}: no cloud, and no frame with images and a valid pose"
            )
        clicks = job.clicks.clicks if isinstance(job.clicks, GivenClicks) else []
        names = [frame.name for frame in capture.frames] + capture.lost
        clicked = {
            view: find_frame(names, view) for view in {c.pixel[0] for c in clicks if c.pixel}
        }
        wanted = set(clicked.values())
        shapes_boundaries = bool(capture.frames) and (settings.use_edges or not has_cloud)
        if shapes_boundaries:
            poses = np.stack([frame.pose for frame in capture.frames])
            chosen = choose_keyframes(poses, settings.max_keyframes, settings.keyframe_distance)
            wanted |= {names[index] for index in chosen}
        capture = replace(
            capture, frames=[frame for frame in capture.frames if frame.name in wanted]
        )
        keyframes = [frame.name for frame in capture.frames] if shapes_boundaries else []
        key = boundary_key(job, run.settings, keyframes)
        stored = job.has_boundaries and run.store.read_boundaries(job.scan.name, key)
    return ViewPlan(
        capture, clicked, key, bool(stored), shapes_boundaries and not stored, watch.seconds
    )


def find_batch_edges(capture: Capture, settings: ViewSettings) -> EdgeBatch:
    watch = Stopwatch()
    with watch("views"):
        views = [find_edges(read_view(capture, frame), settings) for frame in capture.frames]
    return EdgeBatch(views, watch.seconds)
