"""Lists a collection of captures folder by folder, so that no process holds all their frames."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.store.files import Entry, ReadMany, list_folder, walk

MOST_IMAGES = 100_000  # in one listing
_IMAGES = ".jpg", ".jpeg", ".png", ".JPG", ".JPEG", ".PNG"
_REQUESTS = 500  # what a scene's listing costs, in reads of small files

FindCaptures = Callable[[Listing], list[Scan]]


class _Part(NamedTuple):
    files: list[Entry]  # but for the captures' frames
    folders: list[str]  # that are still to be listed
    captures: list[Scan]
    taken: set[str]
    scenes: set[str]


def list_in_parts(root: str, find: FindCaptures, read_many: ReadMany) -> Listing:
    if (files := _few_files(root)) is not None:
        return Listing(root, files)
    parts = [_opened(root)]
    folders = parts[0].folders
    while folders:
        found = read_many(partial(_list_part, root, find), folders, root, _REQUESTS)
        parts += found
        folders = [folder for part in found for folder in part.folders]
    listing = Listing(root, {e.path[len(root) + 1 :]: e for part in parts for e in part.files})
    for part in parts:
        listing.captures += part.captures
        listing.taken |= part.taken
        listing.scenes |= part.scenes
    return listing


def _few_files(folder: str) -> dict[str, Entry] | None:
    files, images = {}, 0
    for relative, entry in walk(folder):
        files[relative], images = entry, images + relative.endswith(_IMAGES)
        if images > MOST_IMAGES:
            return None
    return dict(sorted(files.items()))


def _opened(folder: str) -> _Part:
    """If it is one long capture, its folders give no scene, and it is found among their files."""
    return _Part(*list_folder(folder), [], set(), set())


def _list_part(root: str, find: FindCaptures, folder: str) -> _Part:
    if (files := _few_files(folder)) is None:
        return _opened(folder)
    listing = Listing(root, {e.path[len(root) + 1 :]: e for e in files.values()}, folder)
    captures, kept = find(listing), []
    if any(len(scan.path) < len(folder) for scan in captures):  # the scene has other folders too
        return _Part([*files.values()], [], [], set(), set())
    clouds = {cloud.path for scan in captures for cloud in scan.clouds}
    for entry in files.values():
        is_image = entry.path.endswith(_IMAGES)
        is_frame = entry.path in listing.taken or (is_image and listing.is_in_scene(entry.path))
        if not is_frame or entry.path in clouds or entry.path.endswith(".ply"):
            kept.append(entry)
    return _Part(kept, [], captures, listing.taken & {e.path for e in kept}, listing.scenes)
