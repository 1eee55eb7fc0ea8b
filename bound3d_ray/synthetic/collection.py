"""Writes generated rooms as a user's collection: scans/, clicks/, truth/ and classes.txt."""

import io
from collections.abc import Sequence

import cv2
import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.formats.captures.scannet_export import INTRINSICS
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.scene import Truth, View
from bound3d_ray.store.files import write_bytes
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room

DEMO_SETTINGS = {
    "model": {"voxel": 0.1},
    "training": {"steps": 120, "crop_points": 15_000},
    "relabel": {"maximum": 2, "start": 1.0},
    "workers": {"report_every": 20},
}


def write_demo(root: str) -> None:
    for seed, views in enumerate((24, 24, 0), 1):
        write_room(root, f"room{seed}", Room(seed), views)
    cloud, truth = Room(4).scan()
    write_bytes(f"{root}/unseen/room4.ply", encode_cloud(cloud))
    _write_truth(f"{root}/truth/room4", truth)


def write_room(root: str, name: str, room: Room, views: int, spacing: float = 0.03) -> None:
    cloud, truth = room.scan(spacing)
    write_bytes(f"{root}/scans/{name}{'/cloud' if views else ''}.ply", encode_cloud(cloud))
    if views:
        write_frames(f"{root}/scans/{name}", [room.view(number) for number in range(views)])
    _write_truth(f"{root}/truth/{name}", truth)
    rows = ["x,y,z,label\n"]
    for point in draw_clicks(
        Budget("per-object"), truth, np.ones(len(cloud.coord), np.bool_), 0, name
    ):
        x, y, z = cloud.coord[point]
        rows.append(f"{x:.4f},{y:.4f},{z:.4f},{CLASSES[truth.segment[point]]}\n")
    write_bytes(f"{root}/clicks/{name}.csv", "".join(rows).encode())
    write_bytes(f"{root}/classes.txt", "".join(f"{name}\n" for name in CLASSES).encode())


def _write_truth(folder: str, truth: Truth) -> None:
    for field, values in truth._asdict().items():
        stream = io.BytesIO()
        np.save(stream, values.astype(np.int16))
        write_bytes(f"{folder}/{field}.npy", stream.getvalue())


def write_frames(folder: str, views: Sequence[View]) -> None:
    """In ScanNet's export layout."""
    for number, view in enumerate(views):
        colour = cv2.imencode(".jpg", view.colour[..., ::-1])[1]
        write_bytes(f"{folder}/color/{number}.jpg", colour.tobytes())
        write_bytes(f"{folder}/depth/{number}.png", cv2.imencode(".png", view.depth)[1].tobytes())
        _write_matrix(f"{folder}/pose/{number}.txt", view.pose)
    for file, camera in zip(
        INTRINSICS, (views[0].colour_camera, views[0].depth_camera), strict=True
    ):
        matrix = np.eye(4)
        matrix[[0, 1, 0, 1], [0, 1, 2, 2]] = camera
        _write_matrix(f"{folder}/{file}", matrix)


def _write_matrix(path: str, matrix: Floats) -> None:
    stream = io.BytesIO()
    np.savetxt(stream, matrix, "%.6f")
    write_bytes(path, stream.getvalue())
