"""A scene's frames: which to read, and their edges."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from bound3d_ray.errors import InputError
from bound3d_ray.formats.capture import Capture, read_capture
from bound3d_ray.formats.captures.frames import Frame
from bound3d_ray.formats.captures.images import read_view
from bound3d_ray.formats.scans import Scan
from bound3d_ray.method.boundaries.edges import EdgeView, find_edges
from bound3d_ray.method.boundaries.keyframes import choose_keyframes
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.scans.alignment import Sketch, sketch
from bound3d_ray.settings import METRES, ViewSettings


@dataclass(frozen=True)
class ViewBatch:
    frames: list[Frame]
    keeps_colour: bool  # only fusion needs it, and it is a third of what a view weighs


@dataclass(frozen=True)
class EdgeBatch:
    views: list[EdgeView]
    sketches: list[Sketch]
    seconds: dict[str, float]


@dataclass(frozen=True)
class Keyframes:
    capture: Capture  # with the keyframes alone, the clicked frames among them
    fuses: bool
    shape_boundaries: bool

    def whole(self) -> ViewBatch:
        return ViewBatch(self.capture.frames, self.fuses)


def choose_views(scan: Scan, settings: ViewSettings, clicked: Collection[str] = ()) -> Keyframes:
    capture, fuses = read_capture(scan, clicked), not scan.clouds
    if fuses and not capture.frames:
        raise InputError(f"{scan.path}: no cloud, and no frame with images and a valid pose")
    wanted = [frame for frame in capture.clicked.values() if isinstance(frame, Frame)]
    shape_boundaries = bool(capture.frames) and (settings.use_edges or fuses)
    if shape_boundaries:
        poses = np.stack([frame.pose for frame in capture.frames])
        poses[:, :3, 3] *= METRES.get(scan.settings.units or "", capture.axes.unit)
        chosen = choose_keyframes(poses, settings.max_keyframes, settings.keyframe_distance)
        wanted += [capture.frames[index] for index in chosen]
    by_place = {capture.order[frame.name]: frame for frame in wanted}
    frames = [by_place[place] for place in sorted(by_place)]
    return Keyframes(replace(capture, frames=frames, order={}), fuses, shape_boundaries)


def find_batch_edges(batch: ViewBatch, settings: ViewSettings) -> EdgeBatch:
    watch, views, sketches = Stopwatch(), [], []
    with watch("views"):
        for frame in batch.frames:
            view = read_view(frame)
            edges = find_edges(view, settings)
            views.append(edges if batch.keeps_colour else without_colour(edges))
            sketches.append(sketch(frame.name, view))
    return EdgeBatch(views, sketches, watch.seconds)


def without_colour(view: EdgeView) -> EdgeView:
    return view._replace(colour=view.colour[:0].copy())
