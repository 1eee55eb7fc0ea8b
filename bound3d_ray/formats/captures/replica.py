"""Replica's rendered sequences: results/, traj.txt, and a mesh beside the folder."""

from collections.abc import Iterator

from bound3d_ray.errors import InputError
from bound3d_ray.formats.captures.frames import (
    IMAGE,
    Folder,
    Frame,
    Layout,
    Lens,
    Recording,
    pinhole,
    rigid,
)
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.parsing import numbers_in, parsing, read_json, read_lines
from bound3d_ray.formats.scan_record import Scan

_IMAGES = rf"results/(?:frame|depth)(\d+){IMAGE}"
_CAMERA = {"w": 1200, "h": 680, "fx": 600, "fy": 600, "cx": 599.5, "cy": 339.5, "scale": 6553.5}


def find(listing: Listing) -> Iterator[Scan]:
    for folder in listing.folders(r"traj\.txt"):
        if listing.below(folder, _IMAGES):
            camera = listing.shared(folder, "cam_params.json")
            scan = listing.take_capture(LAYOUT.name, folder, rf"traj\.txt|{_IMAGES}", [camera])
            scan.clouds.extend(
                listing.take([] if scan.clouds else [listing.file(f"{folder}_mesh.ply")])
            )
            yield scan


def _read(_: Scan, folder: Folder) -> Recording:
    numbers, lines = (
        list(folder.matching(_IMAGES)),
        read_lines(trajectory := folder.file("traj.txt")),
    )
    if int(numbers[-1]) >= len(lines):
        raise InputError(f"{trajectory}: truncated: it has no line for frame {numbers[-1]}")
    with parsing(folder.shared[0] if folder.shared else ""):
        camera = read_json(folder.shared[0])["camera"] if folder.shared else _CAMERA
        size, scale = (int(camera["w"]), int(camera["h"])), float(camera["scale"])
        lens = Lens(pinhole(*(camera[key] for key in ("fx", "fy", "cx", "cy"))), size)
        if not 0 < scale < 1e9:
            raise ValueError(f"the depth scale is {scale}")

    def frame(index: int) -> Frame | None:
        number, line = numbers[index], lines[int(numbers[index])]
        with parsing(f"{trajectory}, line {line[0]}"):
            if (pose := rigid(numbers_in(trajectory, line, 16))) is None:
                return None
        colour = folder.file(f"results/frame{number}.jpg", f"results/frame{number}.png")
        depth = folder.file(f"results/depth{number}.png")
        return Frame(f"frame{number}", colour, depth, pose, lens, depth_scale=scale)

    return Recording([f"frame{number}" for number in numbers], frame)


LAYOUT = Layout("Replica", "results/frameN.jpg, results/depthN.png and traj.txt", _read)
