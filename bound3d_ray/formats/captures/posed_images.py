"""mmdetection3d's `posed_images`: ScanNet's frames in one folder, named by their number."""

from collections.abc import Iterator

from bound3d_ray.errors import InputError
from bound3d_ray.formats.captures.frames import (
    Folder,
    Frame,
    Layout,
    Recording,
    read_lens,
    read_pose,
)
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.scan_record import Scan

_FILES = r"\d+\.(?:jpe?g|png|txt)|(?:depth_)?intrinsic\.txt"


def find(listing: Listing) -> Iterator[Scan]:
    for folder in listing.folders(r"intrinsic\.txt"):
        if listing.below(folder, r"\d+\.jpe?g") and listing.below(folder, r"\d+\.txt"):
            yield listing.take_capture(LAYOUT.name, folder, _FILES)


def _read(scan: Scan, folder: Folder) -> Recording:
    colour, depth = folder.matching(r"(\d+)\.jpe?g"), folder.matching(r"(\d+)\.png")
    if not (depth or scan.clouds):
        raise InputError(
            f"{folder.path}: no depth images, which mmdetection3d leaves out by default; export "
            "them too, as NUMBER.png, or put the scene's cloud in this folder"
        )
    names, lens = [*colour] if depth else [], read_lens(folder.file("intrinsic.txt"))
    depth_lens = read_lens(path) if (path := folder.find("depth_intrinsic.txt")) else None

    def frame(index: int) -> Frame | None:
        if (pose := read_pose(folder.file(f"{(name := names[index])}.txt"))) is None:
            return None
        return Frame(name, colour[name], folder.file(f"{name}.png"), pose, lens, depth_lens)

    return Recording(names, frame)


LAYOUT = Layout("mmdetection3d posed_images", "intrinsic.txt, and N.jpg, N.png and N.txt", _read)
