"""A scan's frames in any layout, with a bounded number of poses read."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.errors import InputError
from bound3d_ray.formats.captures.frames import FLIP, Folder, Frame, inverse, number_in
from bound3d_ray.formats.layouts import CAPTURES
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.scene import Axes
from bound3d_ray.settings import ScanSettings
from bound3d_ray.store.files import concurrently

_Z_UP_BIAS = 0.25  # a camera that looks steeply down, and never turns, leaves two axes likely


@dataclass(frozen=True)
class Capture:
    """No image has been read."""

    frames: list[Frame]  # with a valid pose, evenly spaced, in the order they were taken
    clicked: dict[str, Frame | str]  # for each `view` asked for: its frame, or why there is none
    order: dict[str, int]  # of those frames, by name
    total: int
    lost: int  # frames without a valid pose, among those whose pose was read
    imageless: int  # poses for which neither image was exported
    axes: Axes


def read_capture(scan: Scan, views: Collection[str] = ()) -> Capture:
    if (files := scan.frame_files) is None:
        raise InputError(f"{scan.path}: the scene has no frames")
    recording = CAPTURES[files.layout].read(scan, Folder(files))
    names, settings = recording.names, scan.settings
    place = {name: index for index, name in enumerate(names)}
    named = {view: find_frame([*names, *recording.lost], view) for view in views}
    even = np.linspace(0, len(names) - 1, min(len(names), settings.max_poses)).round().astype(int)
    wanted = sorted({*even.tolist(), *(place[name] for name in named.values() if name in place)})
    read = zip(wanted, concurrently(recording.frame, wanted, files.folder), strict=True)
    frames = {names[index]: _as_set(frame, settings) for index, frame in read if frame}
    spaced = [frames[names[index]] for index in even if names[index] in frames]
    clicked = {
        view: frames.get(name, f"view {name} has lost its pose")
        if name
        else f"there is no single view {view!r}"
        for view, name in named.items()
    }
    return Capture(
        spaced,
        clicked,
        {name: place[name] for name in frames},
        len(names) + len(recording.lost),
        len(wanted) - len(frames) + len(recording.lost),
        recording.imageless,
        Axes(recording.unit, recording.up or _up_of([frame.pose for frame in spaced])),
    )


def is_upright(scan: Scan) -> bool:
    """Whether its frames, if it has any, are known to be in metres with z up."""
    return not scan.frame_files or CAPTURES[scan.frame_files.layout].is_upright


def find_frame(names: list[str], view: str) -> str | None:
    """The frame that a click's `view` means: by its stem or file name, or else the number in it."""
    written = view.casefold().replace("\\", "/")
    wanted = {written, re.sub(r"\.(jpe?g|png|0+)$", "", written)}
    ends = tuple(f"/{text}{end}" for text in wanted for end in ("", ".color"))
    numbers = {int(text) for text in wanted if text.isdecimal()}
    time = written.replace(",", ".").rstrip("0")  # as a spreadsheet leaves it
    matches = (
        [name for name in names if name.casefold() in wanted]
        or [name for name in names if f"/{name.casefold()}".endswith(ends)]
        or [name for name in names if numbers and number_in(name) in numbers]
        or [name for name in names if "." in time and name.split("_")[-1].rstrip("0") == time]
    )
    return matches[0] if len(matches) == 1 else None


def _as_set(frame: Frame, settings: ScanSettings) -> Frame:
    pose = inverse(frame.pose) if settings.invert_poses else frame.pose
    pose = pose @ FLIP if settings.flip_cameras else pose
    return frame._replace(pose=pose, depth_scale=settings.depth_scale or frame.depth_scale)


def _up_of(poses: list[Floats]) -> str:
    """People hold a camera with its top up and its rows level."""
    if not poses:
        return "z"
    rows, top = np.abs(np.array(poses)[:, :3, 0]).mean(0), -np.array(poses)[:, :3, 1].mean(0)
    likelihood = np.concatenate([top - rows + [0, 0, _Z_UP_BIAS], -top - rows])
    return ("x", "y", "z", "-x", "-y", "-z")[likelihood.argmax()]
