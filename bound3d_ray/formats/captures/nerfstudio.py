"""nerfstudio's `transforms.json`, as phone apps export it. Frames need depth to be of use."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bound3d_ray.formats.captures.frames import (
    FLIP,
    IMAGE,
    Folder,
    Frame,
    Layout,
    Lens,
    Recording,
    frame_names,
    inverse,
    pinhole,
    rigid,
)
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.parsing import parsing, read_json
from bound3d_ray.formats.scan_record import Scan

FILE = "transforms.json"
_FILES = rf"transforms\.json|.*(?:{IMAGE}|\.npy)"
_MODELS = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "OPENCV_FISHEYE")


def find(listing: Listing) -> Iterator[Scan]:
    for folder in listing.folders(r"transforms\.json"):
        if not listing.below(folder, f".*{IMAGE}"):  # other programs use this name too
            continue
        scan = listing.take_capture(LAYOUT.name, folder, _FILES)
        listing.take(listing.below(folder, "colmap/.*"))
        dense = [cloud for cloud in scan.clouds if not cloud.path.endswith("/sparse_pc.ply")]
        yield replace(scan, clouds=dense or scan.clouds)


def _read(scan: Scan, folder: Folder) -> Recording:
    content = read_json(path := folder.file(FILE))
    with parsing(path):
        entries = [content | entry for entry in content["frames"]]
        entries = [
            entry for entry in entries if "depth_file_path" in entry or "depth_path" in entry
        ]
        if not entries and not scan.clouds:
            raise ValueError("no frame has a depth_file_path, and no cloud lies beside it")
        names = frame_names([entry["file_path"] for entry in entries])
        # nerfstudio has applied this to the poses and to its own cloud, but to no other.
        own_cloud = posixpath.normpath(f"{folder.path}/{content.get('ply_file_path')}")
        is_other = scan.clouds and not own_cloud.endswith(posixpath.basename(scan.clouds[0].path))
        applied = rigid(content.get("applied_transform", np.eye(4))) if is_other else None
        back = np.eye(4) if applied is None else inverse(applied)

    def frame(index: int) -> Frame | None:
        entry = entries[index]
        with parsing(f"{path}, frame {names[index]}"):
            if (pose := rigid(entry["transform_matrix"])) is None:
                return None
            colour = folder.file(*(entry["file_path"] + end for end in ("", ".png", ".jpg")))
            depth = folder.file(entry.get("depth_file_path") or entry["depth_path"])
            scale = 1 / float(entry.get("integer_depth_scale") or 0.001)
            return Frame(names[index], colour, depth, back @ pose @ FLIP, _lens(entry), None, scale)

    return Recording(names, frame, imageless=len(content["frames"]) - len(entries), up=None)


def _lens(entry: dict[str, Any]) -> Lens:
    if (model := entry.get("camera_model", "OPENCV")) not in _MODELS:
        raise ValueError(f"the camera model {model} is none of {', '.join(_MODELS)}")
    is_fisheye = model == "OPENCV_FISHEYE"
    terms = "k1 k2 k3 k4" if is_fisheye else "k1 k2 p1 p2 k3"
    # Its pixels' centres lie at halves.
    camera = pinhole(entry["fl_x"], entry["fl_y"], entry["cx"] - 0.5, entry["cy"] - 0.5)
    distortion = tuple(float(entry.get(term, 0)) for term in terms.split())
    return Lens(camera, (int(entry["w"]), int(entry["h"])), distortion, is_fisheye)


LAYOUT = Layout("nerfstudio", FILE, _read, False)
