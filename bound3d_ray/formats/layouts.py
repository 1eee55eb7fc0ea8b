"""Every layout that is recognised, and the order in which they claim files."""

import posixpath
from collections import Counter
from dataclasses import replace

from bound3d_ray.formats import clouds
from bound3d_ray.formats.captures import (
    arkit,
    manifest,
    nerfstudio,
    posed_images,
    redwood,
    replica,
    scannet_export,
    sens,
    stanford,
    threedmatch,
    tum,
)
from bound3d_ray.formats.datasets import pointcept, s3dis, scannet, shapenet
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.listing_in_parts import list_in_parts
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.formats.scene_names import composed
from bound3d_ray.settings import ScanSettings
from bound3d_ray.store.files import Entry, ReadMany, concurrently, list_files
from bound3d_ray.store.fingerprint import fingerprint

_ASSETS = ".mtl", ".bin", ".jpg", ".jpeg", ".png", ".webp"
_FILMED = (
    manifest,
    scannet_export,
    nerfstudio,
    tum,
    redwood,
    threedmatch,
    replica,
    arkit,
    posed_images,
    sens,
)
CAPTURES = {layout.name: layout for layout in (module.LAYOUT for module in (*_FILMED, stanford))}
DATA_SETS = {
    data_set.name: data_set
    for module in (scannet, s3dis, pointcept, shapenet)
    for data_set in module.DATA_SETS
}


def list_scans(root: str, read_many: ReadMany = concurrently) -> Listing:
    """Naming the file that describes a capture is naming its folder."""
    folder, name = posixpath.split(root)
    describes = name.lower() in (*manifest.FILES, nerfstudio.FILE) and list_files(root)
    root = folder if describes else root
    return list_in_parts(root, find_captures, read_many)


def find_captures(listing: Listing) -> list[Scan]:
    """The layouts whose frames lie in a scene's own folder."""
    return [scan for module in _FILMED for scan in module.find(listing)]


def recognise(
    listing: Listing, settings: ScanSettings, read_many: ReadMany = concurrently
) -> list[Scan]:
    finders = (
        scannet_export.find_incomplete,
        scannet.find,
        s3dis.find,
        pointcept.find,
        shapenet.find,
    )
    scans = listing.captures + find_captures(listing)
    scans += [scan for find in finders for scan in find(listing)]
    scans = stanford.with_views(listing, scans)
    scans = [
        scannet.with_labels(listing, scan) for scan in scans + _lone_clouds(listing, read_many)
    ]
    if settings == ScanSettings():
        return scans
    return [replace(scan, settings=settings) for scan in scans]


def looked_for() -> str:
    suffixes = " ".join([*clouds.SURE, *clouds.UNSURE, *clouds.SECOND_CHOICE])
    lines = [f"Clouds: {suffixes}"]
    lines += [f"{layout.name}: {layout.looks_for}" for layout in CAPTURES.values()]
    lines += [
        f"{data_set.name}: {data_set.looks_for}"
        for data_set in DATA_SETS.values()
        if data_set.looks_for
    ]
    return "".join(f"\n  {line}" for line in lines)


def _stem(path: str) -> str:
    return composed(posixpath.splitext(path)[0])


def _lone_clouds(listing: Listing, read_many: ReadMany) -> list[Scan]:
    files = listing.left(*clouds.SURE)
    stems = {_stem(file.path) for file in files}
    unsure = [
        file
        for file in listing.left(*clouds.UNSURE)
        if _stem(file.path) not in stems  # or it is that cloud's clicks or labels
        and posixpath.basename(file.path) not in ("segment.npy", "instance.npy")
        and not listing.is_in_scene(file.path)
    ]
    if not listing.is_one_file:
        verdicts = read_many(clouds.looks_like_cloud, unsure, listing.root)
        unsure = [file for file, is_cloud in zip(unsure, verdicts, strict=True) if is_cloud]
    stems, last = stems | {_stem(file.path) for file in unsure}, []
    for suffix in clouds.SECOND_CHOICE:
        found = listing.take(listing.left(suffix))
        last += [f for f in found if _stem(f.path) not in stems and not listing.is_in_scene(f.path)]
        stems.update(_stem(file.path) for file in found)
    files = listing.take(files + unsure) + _with_assets(listing, last)
    return [Scan(listing.name(file.path), file.path, [file]) for file in files]


def _with_assets(listing: Listing, files: list[Entry]) -> list[Entry]:
    """A mesh's version includes the materials that its name or its folder shows to be its own."""
    meshes, found = Counter(posixpath.dirname(file.path) for file in files), []
    for file in files:
        folder = posixpath.dirname(file.path)
        start = f"{folder}/" if meshes[folder] == 1 else posixpath.splitext(file.path)[0]
        assets = listing.take(listing.starting(start, _ASSETS))
        found.append(file._replace(version=fingerprint(file.version, assets)) if assets else file)
    return found
