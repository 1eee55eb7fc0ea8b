"""The export of masks: one task lists a scene's frames, and others each draw a batch of them."""

import re
import sys
from dataclasses import replace

import numpy as np

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.capture import read_capture
from bound3d_ray.formats.captures.frames import Frame
from bound3d_ray.formats.exports.folder import CLASSES, check_reachable
from bound3d_ray.pipelines.exporting.job import ExportJob, Writing
from bound3d_ray.scans.keys import scan_version
from bound3d_ray.scans.masks import PointFinder, encode_mask
from bound3d_ray.scans.same_scan import recorded_scan
from bound3d_ray.scans.views import choose_views
from bound3d_ray.settings import ScanSettings
from bound3d_ray.store.files import write_bytes
from bound3d_ray.store.records import SceneRecord

_FRAMES_A_TASK = 25
_MOST_IN_PNG = 65534


def export_masks(job: ExportJob, every_frame: bool) -> None:
    frames = job.run("Listing frames", _frames, ((r, every_frame) for r in job.records.values()))
    if bare := sorted(name for name in frames if not frames[name]):
        job.notes.append(f"{len(bare):,} scene(s) have no frames, such as {bare[0]}")
        if len(bare) == len(job.records):
            raise UsageError(f"{job.shared.store.root}: no scene has frames to make masks for")
        job.records = {
            name: record for name, record in job.records.items() if frames.get(name) != []
        }
    files = (_files(job.records[n], frame) for n in frames for frame in frames[n])
    job.folder.claim([CLASSES, *(file for of_frame in files for file in of_frame)])
    batches = (
        (job.records[name], listed[first : first + _FRAMES_A_TASK])
        for name, listed in frames.items()
        for first in range(0, len(listed), _FRAMES_A_TASK)
    )
    job.run("Drawing masks", _write, batches)


def _frames(shared: Writing, record: SceneRecord, every_frame: bool) -> list[Frame]:
    scan = recorded_scan(record, ScanSettings())
    if not scan.frame_files:
        return []
    if record.scan_version not in ("", scan_version(scan)):
        raise InputError(f"{record.scan}: changed since it was labelled; run `label` again")
    if every_frame:
        return read_capture(
            replace(scan, settings=replace(scan.settings, max_poses=sys.maxsize))
        ).frames
    views = replace(shared.settings.views, use_edges=True)
    return choose_views(scan, views, record.clicked_views).capture.frames


def _write(shared: Writing, record: SceneRecord, frames: list[Frame]) -> None:
    check_reachable(shared.root)
    scene = shared.open(record)
    layers = [(scene.labels.label, len(shared.classes))]
    if scene.objects is not None:
        if scene.objects.max() > _MOST_IN_PNG:
            raise InputError(
                f"{record.scan}: its objects' numbers are too large for a PNG; split it"
            )
        layers.append((scene.objects, _MOST_IN_PNG))
    usable = ~np.isnan(scene.labels.boundary_distance)
    finder = PointFinder(scene.cloud.coord, usable, record.axes())
    for frame in frames:
        points = finder.points_in(frame)
        for file, (value, most) in zip(_files(record, frame), layers, strict=True):
            write_bytes(f"{shared.root}/{file}", encode_mask(value, points, most))


def _files(record: SceneRecord, frame: Frame) -> list[str]:
    """A frame's name may come from a file, so it is kept from being a path."""
    name = re.sub(r"[/\\]|^\.", "_", frame.name)
    kinds = ("class", "object")[: 1 + (record.objects is not None)]
    return [f"{record.scene}/{kind}/{name}.png" for kind in kinds]
