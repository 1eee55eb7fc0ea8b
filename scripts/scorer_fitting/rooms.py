"""Annotated rooms, as scanned and as worse scanners would have seen them."""

import zlib
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.common import data_folder
from benchmarks.rooms import DEFAULTS, Room, rooms_of
from bound3d_ray.method.boundaries.find import Boundaries, find_boundaries
from bound3d_ray.method.geometry.graph import Graph, build_graph
from bound3d_ray.scene import Cloud, Truth
from bound3d_ray.synthetic.building import sample_building
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room as GeneratedRoom

SETS_OF_SENSOR = {
    "s3dis": ("s3dis",),
    "scannet": ("scannet", "rescans", "apartment"),
    "tango": ("tango",),
    "phone": ("phone",),
}
# With how often each is drawn.
CONDITIONS = {"as scanned": 0.4, "turned": 0.3, "no colour": 0.17, "noisy": 0.13}

_SPACINGS = (0.03, 0.045, 0.06) * 2  # of the generated rooms
_KEPT = (0.6, 1.3)  # the share of the points; often all
_STRETCH = (0.88, 1.14)
_NOISE = (0.003, 0.016)  # metres


Rooms = dict[str, dict[str, list[Room]]]  # by sensor and condition


def read_rooms() -> Rooms:
    """Without the validation rooms, so that training's figures on them owe nothing to the fit."""
    held_out = (data_folder() / "s3dis/val.txt").read_text().split()
    by_sensor = {
        sensor: [room for name in names for room in rooms_of(name) if room.name not in held_out]
        for sensor, names in SETS_OF_SENSOR.items()
    }
    by_sensor |= {"generated": generated_rooms(False), "ray cast": generated_rooms(True)}
    return {
        sensor: {name: [in_condition(room, name) for room in rooms] for name in CONDITIONS}
        for sensor, rooms in by_sensor.items()
    }


def place_of(scene: str) -> str:
    """ScanNet numbers the scans of one room `scene0005_00`, `scene0005_01` and so on."""
    return scene[:9] if scene.startswith("scene") and scene[5:9].isdigit() else scene


def generated_rooms(by_ray_casting: bool) -> list[Room]:
    """Sampled straight from their boxes, or scanned, which adds shading and holes."""
    rooms, none = [], np.zeros(0, int)
    for number, spacing in enumerate(_SPACINGS):
        seed = (2000 if by_ray_casting else 1000) + number
        cloud, truth = (
            GeneratedRoom(seed).scan(spacing)
            if by_ray_casting
            else sample_building(1, spacing, seed)
        )
        rooms.append(Room(f"generated{seed}", CLASSES, cloud, *_prepared(cloud), truth, none, none))
    return rooms


def in_condition(room: Room, condition: str) -> Room:
    """All but the first are turned and resized, which moves the voxels and gives other patches."""
    if condition == "as scanned":
        return room
    random = np.random.default_rng(zlib.crc32(f"{room.name} {condition}".encode()))
    kept = random.random(len(room.graph.points)) < random.uniform(*_KEPT)
    turn = Rotation.from_rotvec([0, 0, random.uniform(0, 2 * np.pi)])
    coord = turn.apply(room.graph.points[kept] * random.uniform(*_STRETCH))
    colour = None
    if condition != "no colour" and room.cloud.colour is not None:
        gain = random.uniform(0.7, 1.1) * random.uniform(0.92, 1.08, 3)
        colour = (room.cloud.colour[kept] * gain).clip(0, 255).astype(np.uint8)
    if condition == "noisy":
        coord += random.normal(0, random.uniform(*_NOISE), coord.shape)
    cloud, truth = Cloud(coord.astype(np.float32), colour), Truth(*(t[kept] for t in room.truth))
    graph, boundaries = _prepared(cloud)
    return replace(room, cloud=cloud, graph=graph, boundaries=boundaries, truth=truth)


def _prepared(cloud: Cloud) -> tuple[Graph, Boundaries]:
    graph = build_graph(*cloud, DEFAULTS.cloud)
    return graph, find_boundaries(graph, (), DEFAULTS)
