"""ARKitScenes' low-resolution stream, from its `3dod` or its `raw` download."""

import posixpath
from collections.abc import Iterator

import numpy as np

from bound3d_ray.errors import InputError
from bound3d_ray.formats.captures.frames import (
    Folder,
    Frame,
    Layout,
    Lens,
    Recording,
    inverse,
    nearest_times,
    pinhole,
    read_matrix,
)
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.parsing import numbers_in, parsing, read_lines
from bound3d_ray.formats.scan_record import Scan

_INNER = r"(?:[^/]+_frames/)?"
_FILES = rf"{_INNER}lowres_(?:wide\.traj|(?:wide|depth|wide_intrinsics)/[^/]+)"
_STAMPED = r"([^/]+_\d+\.\d+)"  # the video and the time
_SAME_TIME = 0.005  # seconds


def find(listing: Listing) -> Iterator[Scan]:
    for folder in listing.folders(r"lowres_wide\.traj"):
        is_inner = folder.endswith("_frames") and folder != listing.root
        yield listing.take_capture(
            LAYOUT.name, posixpath.dirname(folder) if is_inner else folder, _FILES
        )


def _read(_: Scan, folder: Folder) -> Recording:
    colour, depth, lenses = (
        folder.matching(rf"{_INNER}lowres_{kind}/{_STAMPED}\.(?:png|jpg|pincam)")
        for kind in ("wide", "depth", "wide_intrinsics")
    )
    trajectory = folder.matching(r"(.*)\.traj").popitem()[1]
    poses = np.array([numbers_in(trajectory, line, 7) for line in read_lines(trajectory)])
    poses = poses.reshape(-1, 7)[np.isfinite(poses.reshape(-1, 7)).all(1)]
    names = sorted(colour, key=_time)
    times = [_time(name) for name in names]
    pose_of = nearest_times(times, poses[:, 0], _SAME_TIME)
    others = [
        (kind, list(files.values()), nearest_times(times, [*map(_time, files)], _SAME_TIME))
        for kind, files in (("depth", depth), ("intrinsics", lenses))
    ]
    usable = np.flatnonzero(pose_of >= 0)

    def frame(index: int) -> Frame:
        shot = usable[index]
        for kind, _, nearest in others:
            if nearest[shot] < 0:
                raise InputError(f"{colour[names[shot]]}: its {kind} file is missing")
        depth_file, lens_file = (files[nearest[shot]] for _, files, nearest in others)
        with parsing(lens_file):
            width, height, *camera = read_matrix(lens_file, (1, 6))[0]
            lens = Lens(pinhole(*camera), (int(width), int(height)))
        import cv2

        values, to_camera = poses[pose_of[shot]], np.eye(4)
        to_camera[:3, :3], to_camera[:3, 3] = cv2.Rodrigues(values[1:4])[0], values[4:]
        return Frame(names[shot], colour[names[shot]], depth_file, inverse(to_camera), lens)

    lost = [names[shot] for shot in np.flatnonzero(pose_of < 0)]
    return Recording([names[shot] for shot in usable], frame, lost)


def _time(name: str) -> float:
    return float(name.rpartition("_")[2])


LAYOUT = Layout("ARKitScenes", "lowres_wide.traj", _read)
