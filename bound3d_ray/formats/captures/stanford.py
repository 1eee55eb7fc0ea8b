"""Stanford 2D-3D-S: an area's perspective views, each of which names its S3DIS room."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from bound3d_ray.formats.captures.frames import (
    Folder,
    Frame,
    Layout,
    Lens,
    Recording,
    inverse,
    pinhole_of,
    rigid,
)
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.parsing import parsing, read_json
from bound3d_ray.formats.scan_record import FrameFiles, Scan
from bound3d_ray.store.files import Entry

_VIEW = (
    r"area_(\d)[ab]?/data/(?:rgb|depth|normal|pose)/"
    r"camera_[0-9a-z]+_(\w+)_frame_\d+_domain_[a-z]+\.(?:png|json)"
)
_DEPTH_SCALE = 512
_FROM_5B = np.array([[0, 1, 0, -4.09703582], [-1, 0, 0, 6.22617759], [0, 0, 1, 0], [0, 0, 0, 1]])


def with_views(listing: Listing, scans: list[Scan]) -> list[Scan]:
    """Gives each room its views. An area with no room at all gives scenes of frames alone."""
    views: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    folders: dict[tuple[str, str], tuple[str, str]] = {}
    for folder in listing.folders(r"data/pose/camera_\w+_domain_pose\.json"):
        above = folder.rpartition("/")[0]  # both halves of Area 5 lie in it
        for file in listing.take(listing.below(folder, "data/.*"), folder):
            if match := re.fullmatch(_VIEW, file.path[len(above) + 1 :], re.IGNORECASE):
                room = match[1], match[2].lower()
                if folders.setdefault(room, (above, folder))[0] == above:
                    views[room].append(file)
    if not views:
        return scans
    files = {room: FrameFiles.pack(LAYOUT.name, folders[room][0], views[room]) for room in views}
    rooms = [re.findall(r"/area_(\d)/(\w+)(?:\.\w+)?$", scan.path.lower()) for scan in scans]
    scans = [
        replace(scan, frame_files=files.get(room[0])) if room and not scan.frame_files else scan
        for scan, room in zip(scans, rooms, strict=True)
    ]
    scanned = {room[0][0] for room in rooms if room}
    alone = {room: folder for room, (_, folder) in folders.items() if room[0] not in scanned}
    return scans + [
        Scan(f"{listing.name(folder)}/{room[1]}", f"{folder}/{room[1]}", [], files[room])
        for room, folder in alone.items()
    ]


def _read(_: Scan, folder: Folder) -> Recording:
    stems = list(folder.matching(r"(.+/rgb/.+)_rgb\.png"))
    names = [f"{stem.rpartition('/')[2]}_rgb" for stem in stems]

    def frame(index: int) -> Frame | None:
        area, _, stem = stems[index].partition("/data/rgb/")
        content = read_json(path := folder.file(f"{area}/data/pose/{stem}_pose.json"))
        with parsing(path):
            lens = Lens(pinhole_of(content["camera_k_matrix"]))
            if (to_camera := rigid(content["camera_rt_matrix"])) is None:
                return None
        return Frame(
            names[index],
            folder.file(f"{stems[index]}_rgb.png"),
            folder.file(f"{area}/data/depth/{stem}_depth.png"),
            _FROM_5B @ inverse(to_camera) if area.lower() == "area_5b" else inverse(to_camera),
            lens,
            depth_scale=_DEPTH_SCALE,
            normals=folder.find(f"{area}/data/normal/{stem}_normals.png"),
        )

    return Recording(names, frame)


LAYOUT = Layout("Stanford 2D-3D-S", "area_N/data/ with rgb/, depth/ and pose/", _read)
