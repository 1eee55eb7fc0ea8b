"""Any other rig, as a manifest describes it. docs/formats.md has the keys."""

import difflib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.errors import InputError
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
    read_lens,
    read_matrix,
    rigid,
)
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.parsing import parsing
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.settings import METRES
from bound3d_ray.store.files import read_text

FILES = ("bound3d-capture.yaml", "bound3d-capture.yml", "bound3d-capture.json")
_MARKER = "|".join(map(re.escape, FILES))
_CHOICES = {  # the first is the default
    "poses": ("camera-to-world", "world-to-camera"),
    "camera_axes": ("opencv", "opengl"),
    "units": tuple(METRES),
    "up": ("z", "x", "y", "-x", "-y", "-z"),
}
_PATHS, _LENSES = ("colour", "depth", "pose"), ("intrinsics", "depth_intrinsics")


def find(listing: Listing) -> Iterator[Scan]:
    for folder in listing.folders(_MARKER):
        yield listing.take_capture(LAYOUT.name, folder, rf"{_MARKER}|.*(?:{IMAGE}|\.npy|\.txt)")


def _read(_: Scan, folder: Folder) -> Recording:
    import yaml

    with parsing(path := folder.file(*FILES)):
        try:
            content = yaml.load(read_text(path), yaml.CBaseLoader)  # all values stay text
        except yaml.YAMLError as error:
            raise ValueError(f"not valid YAML: {' '.join(str(error).split())}") from error
        content = _mapping(content, "frames", "depth_scale", *_CHOICES, *_LENSES)
        chosen = {key: str(content.get(key, known[0])).lower() for key, known in _CHOICES.items()}
        for key, known in _CHOICES.items():
            if chosen[key] not in known:
                raise ValueError(f"{key} is {chosen[key]!r}, but must be one of {', '.join(known)}")
        if not 0 < (scale := float(content.get("depth_scale", 1000))) < 1e9:
            raise ValueError("depth_scale must be above 0")
        listed = content["frames"] if isinstance(content["frames"], list) else [content["frames"]]
        lenses = {key: _lens(content.get(key), folder) for key in _LENSES}
        entries = [
            expanded
            for e in listed
            for expanded in _expanded(_mapping(e, *_PATHS, *_LENSES), folder)
        ]
        names = frame_names([entry["colour"] for entry in entries])

    def frame(index: int) -> Frame | None:
        entry = entries[index]
        with parsing(f"{path}, frame {names[index]}"):
            if (pose := _pose(entry["pose"], folder)) is None:
                return None
            pose = inverse(pose) if chosen["poses"] == "world-to-camera" else pose
            pose = pose @ FLIP if chosen["camera_axes"] == "opengl" else pose
            lens, depth_lens = (_lens(entry.get(key), folder) or lenses[key] for key in _LENSES)
            if lens is None:
                raise KeyError("intrinsics")
            images = folder.file(entry["colour"]), folder.file(entry["depth"])
        return Frame(names[index], *images, pose, lens, depth_lens, scale)

    return Recording(names, frame, unit=METRES[chosen["units"]], up=chosen["up"])


def _mapping(content: Any, *keys: str) -> dict[str, Any]:
    if not isinstance(content, dict):
        raise ValueError(f"expected a mapping with keys among {', '.join(keys)}")
    content = {re.sub("^color$", "colour", key.lower()): value for key, value in content.items()}
    for key in content.keys() - set(keys):
        nearest = difflib.get_close_matches(key, keys, 1, 0)[0]
        raise ValueError(f"unknown key {key!r}; did you mean {nearest!r}?")
    return content


def _expanded(entry: dict[str, Any], folder: Folder) -> list[dict[str, Any]]:
    """An entry for each colour image that a `*` matches, with that text for every `*`."""
    before, star, after = entry["colour"].removeprefix("./").partition("*")
    if not star:
        return [entry]
    if not (matches := folder.matching(f"{re.escape(before)}([^/]+){re.escape(after)}")):
        raise InputError(f"{folder.path}/{entry['colour']}: no file matches")
    return [
        {
            key: value.replace("*", text) if isinstance(value, str) else value
            for key, value in entry.items()
        }
        for text in matches
    ]


def _numbers(values: Any) -> list[float]:
    """A list, or a list of rows."""
    rows = (row if isinstance(row, list) else [row] for row in values[:17])
    return [float(value) for row in rows for value in row[:17]]


def _pose(given: Any, folder: Folder) -> Floats | None:
    if not isinstance(given, str):
        return rigid(_numbers(given))
    with parsing(path := folder.file(given)):
        return rigid(read_matrix(path, (3, 4), (4, 4)))


def _lens(given: Any, folder: Folder) -> Lens | None:
    if given is None or isinstance(given, str):
        return read_lens(folder.file(given)) if given else None
    camera = _mapping(given, "fx", "fy", "cx", "cy", "width", "height", "distortion")
    distortion = _numbers(camera.get("distortion", []))
    if len(distortion) not in (0, 4, 5) or not np.isfinite(distortion).all():
        raise ValueError("distortion is OpenCV's k1, k2, p1, p2 and perhaps k3")
    size = (int(camera["width"]), int(camera["height"])) if "width" in camera else None
    return Lens(
        pinhole(*(camera[key] for key in ("fx", "fy", "cx", "cy"))), size, tuple(distortion)
    )


LAYOUT = Layout("Manifest", f"{FILES[0]}, which describes any other rig", _read, False)
