"""TUM RGB-D: colour, depth and poses as three streams, matched by time."""

import re
from collections.abc import Iterator

import numpy as np

from bound3d_ray.formats.captures.frames import (
    IMAGE,
    Folder,
    Frame,
    Layout,
    Lens,
    Recording,
    nearest_times,
    stem_of,
)
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.parsing import numbers_in, parsing, read_lines
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.scene import Pinhole

_FILES = rf"(rgb|depth|groundtruth)\.txt|(rgb|depth)/[^/]+{IMAGE}"
_DEPTH_SCALE = 5000
_LONGEST_WAIT = 0.02  # seconds
# The files have no intrinsics. These are each sensor's published ones, and the Kinect's default.
_LENSES = {
    "1": Lens(Pinhole(517.3, 516.5, 318.6, 255.3), (640, 480)),
    "2": Lens(Pinhole(520.9, 521.0, 325.1, 249.7), (640, 480)),
    "3": Lens(Pinhole(535.4, 539.2, 320.1, 247.6), (640, 480)),
    None: Lens(Pinhole(525.0, 525.0, 319.5, 239.5), (640, 480)),
}


def find(listing: Listing) -> Iterator[Scan]:
    for folder in listing.folders(r"rgb\.txt"):
        if listing.file(f"{folder}/depth.txt"):
            yield listing.take_capture(LAYOUT.name, folder, _FILES)


def _read(_: Scan, folder: Folder) -> Recording:
    from scipy.spatial.transform import Rotation

    (times, colour), (depth_times, depth) = (
        _read_stream(folder.file(name)) for name in ("rgb.txt", "depth.txt")
    )
    lines = read_lines(trajectory := folder.file("groundtruth.txt"))
    poses = np.array([numbers_in(trajectory, line, 8) for line in lines]).reshape(-1, 8)
    depth_of = nearest_times(times, depth_times, _LONGEST_WAIT)
    # It is depth that must lie on the cloud, so its time chooses the pose.
    pose_of = np.append(nearest_times(depth_times, poses[:, 0], _LONGEST_WAIT), -1)[depth_of]
    usable, sensor = np.flatnonzero(pose_of >= 0), re.search(r"freiburg([123])[^/]*$", folder.path)
    lens = _LENSES[sensor[1] if sensor else None]

    def frame(index: int) -> Frame | None:
        shot = usable[index]
        values, pose = poses[pose_of[shot]], np.eye(4)
        if not np.isfinite(values).all() or not values[4:].any():
            return None
        with parsing(f"{trajectory}, line {lines[pose_of[shot]][0]}"):
            if abs(np.linalg.norm(values[4:].clip(-2, 2)) - 1) > 0.02:
                raise ValueError("its last four numbers are no unit quaternion")
        pose[:3, :3], pose[:3, 3] = Rotation.from_quat(values[4:]).as_matrix(), values[1:4]
        images = folder.file(colour[shot]), folder.file(depth[depth_of[shot]])
        return Frame(stem_of(colour[shot]), *images, pose, lens, depth_scale=_DEPTH_SCALE)

    lost = [stem_of(colour[shot]) for shot in np.flatnonzero(pose_of < 0)]
    return Recording([stem_of(colour[shot]) for shot in usable], frame, lost)


def _read_stream(path: str) -> tuple[list[float], list[str]]:
    times, files = [], []
    for number, words in read_lines(path):
        with parsing(f"{path}, line {number}"):
            if len(words) != 2 or not np.isfinite(float(words[0])):
                raise ValueError("not a time and a file")
        times.append(float(words[0]))
        files.append(words[1])
    return times, files


LAYOUT = Layout("TUM RGB-D", "rgb.txt, depth.txt and groundtruth.txt", _read)
