"""3DMatch and 7-Scenes: three files for each frame. A scene's sequences share one world."""

import posixpath
import re
from collections.abc import Iterator

from bound3d_ray.formats.captures.frames import (
    IMAGE,
    Folder,
    Frame,
    Layout,
    Lens,
    Recording,
    in_order,
    read_lens,
    read_pose,
)
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.scene import Pinhole

_FRAME = r"((?:seq-\d+/)?frame-\d+)"
_FILES = rf"{_FRAME}\.(?:color{IMAGE}|depth\.png|pose\.txt)"
_SEVEN_SCENES = Lens(Pinhole(585.0, 585.0, 320.0, 240.0), (640, 480))  # it has no such file


def find(listing: Listing) -> Iterator[Scan]:
    folders = listing.folders(r"frame-\d+\.pose\.txt")
    scenes = {path if path == listing.root else re.sub(r"/seq-\d+$", "", path) for path in folders}
    for folder in sorted(scenes):
        intrinsics = listing.shared(folder, "camera-intrinsics.txt")
        yield listing.take_capture(LAYOUT.name, folder, _FILES, [intrinsics])


def _read(_: Scan, folder: Folder) -> Recording:
    stems = in_order(folder.matching(rf"{_FRAME}\.(?:color{IMAGE}|depth\.png)"))
    several = len({posixpath.dirname(stem) for stem in stems}) > 1
    names = [f"{stem if several else posixpath.basename(stem)}.color" for stem in stems]
    lens = read_lens(folder.shared[0]) if folder.shared else _SEVEN_SCENES

    def frame(index: int) -> Frame | None:
        stem = stems[index]
        if (pose := read_pose(folder.file(f"{stem}.pose.txt"))) is None:
            return None
        colour = folder.file(*(f"{stem}.color.{kind}" for kind in ("png", "jpg", "jpeg")))
        return Frame(names[index], colour, folder.file(f"{stem}.depth.png"), pose, lens)

    imageless = folder.matching(rf"{_FRAME}\.pose\.txt").keys() - stems
    return Recording(names, frame, imageless=len(imageless), up=None)


LAYOUT = Layout("3DMatch or 7-Scenes", "frame-N.color.png, .depth.png and .pose.txt", _read, False)
