"""ScanNet's exported frames: color/, depth/, pose/ and intrinsic/."""

from collections.abc import Iterator

from bound3d_ray.formats.captures.frames import (
    IMAGE,
    Folder,
    Frame,
    Layout,
    Recording,
    in_order,
    read_lens,
    read_pose,
)
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.scan_record import Scan

INTRINSICS = ("intrinsic/intrinsic_color.txt", "intrinsic/intrinsic_depth.txt")
_FILES = r"(?:color|depth|pose|intrinsic)/[^/\n]+(?<!\.ply)"


def find(listing: Listing) -> Iterator[Scan]:
    return _with_two_kinds(listing, listing.folders(r"pose/[^/\n]+\.txt"))


def find_incomplete(listing: Listing) -> Iterator[Scan]:
    """What no other layout has claimed, so that reading it names the missing file."""
    return _with_two_kinds(
        listing, listing.folders(r"(?:color|depth|intrinsic)/[^/\n]+\.(?:jpe?g|png|txt)")
    )


def _with_two_kinds(listing: Listing, folders: list[str]) -> Iterator[Scan]:
    for folder in folders:
        files = listing.below(folder, _FILES)
        is_stanford = any("_domain_" in file.path for file in files[:1])
        if len({file.path.split("/")[-2].lower() for file in files}) > 1 and not is_stanford:
            listing.take(listing.below(folder, r"[^/]+\.sens"))  # which these were exported from
            yield listing.take_capture(LAYOUT.name, folder, _FILES)


def _read(_: Scan, folder: Folder) -> Recording:
    colour, depth = folder.matching(rf"color/(.+){IMAGE}"), folder.matching(r"depth/(.+)\.png")
    poses, names = folder.matching(r"pose/(.+)\.txt"), in_order(colour | depth)
    pose_files = [poses.get(name) or folder.file(f"pose/{name}.txt") for name in names]
    lens, depth_lens = (read_lens(folder.file(name)) for name in INTRINSICS)

    def frame(index: int) -> Frame | None:
        if (pose := read_pose(pose_files[index])) is None:
            return None
        name = names[index]
        image = colour.get(name) or folder.file(f"color/{name}.jpg")
        return Frame(name, image, folder.file(f"depth/{name}.png"), pose, lens, depth_lens)

    return Recording(names, frame, imageless=len(poses.keys() - names))


LAYOUT = Layout("ScanNet export", "color/, depth/, pose/ and intrinsic/", _read)
