"""Redwood and Open3D: two folders of images, a `.log` trajectory, and intrinsics in JSON."""

from collections.abc import Iterator

import numpy as np

from bound3d_ray.errors import InputError
from bound3d_ray.formats.captures.frames import (
    IMAGE,
    Folder,
    Frame,
    Layout,
    Lens,
    Recording,
    as_matrix,
    number_in,
    pinhole_of,
    rigid,
)
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.parsing import numbers_in, parsing, read_json, read_lines
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.scene import Pinhole

_COLOUR = rf"(?:color|image|rgb)/([^/]+){IMAGE}"
_LOG = r"(?:scene/)?([^/]+)\.log"
# The last two folders hold what Open3D's reconstruction leaves.
_FILES = rf"{_COLOUR}|depth/[^/]+\.png|{_LOG}|[^/]+\.json|fragments/.*|scene/.*"
_PRIMESENSE = Lens(Pinhole(525.0, 525.0, 319.5, 239.5), (640, 480))
_LINES_A_POSE = 5


def find(listing: Listing) -> Iterator[Scan]:
    for folder in listing.folders(r"depth/[^/\n]+\.png"):
        if listing.below(folder, _LOG) and listing.below(folder, _COLOUR):
            scan = listing.take_capture(LAYOUT.name, folder, _FILES)
            scan.clouds.extend(
                [] if scan.clouds else listing.below(folder, r"scene/integrated\.ply")
            )
            yield scan


def _read(_: Scan, folder: Folder) -> Recording:
    colour, depth = folder.matching(_COLOUR), folder.matching(r"depth/(.+)\.png")
    names, logs = list(colour), folder.matching(_LOG)
    if len(logs) > 1 and "trajectory" not in logs:
        raise InputError(f"{folder.path}: several .log files; name the right one trajectory.log")
    lines = read_lines(log := logs.get("trajectory") or logs.popitem()[1])
    count, rest = divmod(len(lines), _LINES_A_POSE)
    # Where only some frames were kept, their numbers say which poses are theirs.
    places = range(count) if count == len(names) else [number_in(name) or 0 for name in names]
    if rest or max(places) >= count or len(set(places)) < len(names):
        raise InputError(
            f"{log}: {count:,} whole poses for {len(names):,} frames; is it truncated?"
        )
    # Redwood's own files are named by number and time, which differs between the two images.
    by_order = len(depth) == len(names) and not depth.keys() & names
    depth, lens = (
        dict(zip(names, depth.values(), strict=True)) if by_order else depth,
        _lens(folder),
    )

    def frame(index: int) -> Frame | None:
        first, name = _LINES_A_POSE * places[index], names[index]
        numbers_in(log, lines[first], 3)
        rows = np.array([numbers_in(log, line, 4) for line in lines[first + 1 : first + 5]])
        with parsing(f"{log}, line {lines[first][0]}"):
            if (pose := rigid(rows)) is None:
                return None
        return Frame(
            name, colour[name], depth.get(name) or folder.file(f"depth/{name}.png"), pose, lens
        )

    return Recording(names, frame, up=None)


def _lens(folder: Folder) -> Lens:
    for path in folder.matching(r"([^/]+)\.json").values():
        if isinstance(content := read_json(path), dict) and "intrinsic_matrix" in content:
            with parsing(path):
                size = int(content["width"]), int(content["height"])
                return Lens(pinhole_of(as_matrix(content["intrinsic_matrix"], (3, 3)).T), size)
    return _PRIMESENSE


LAYOUT = Layout("Redwood or Open3D", "color/ or image/, depth/ and a .log file", _read, False)
