"""Annotated rooms, as scanned and as worse scanners would have seen them."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial.transform import Rotation

from benchmarks.common import data_folder
from bound3d_ray.annotation.click_book import ClickBook
from bound3d_ray.annotation.live_scene import LiveScene
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import choose_scans
from bound3d_ray.formats.truth import find_truth, read_truth
from bound3d_ray.method.boundaries.find import Boundaries, find_boundaries
from bound3d_ray.method.collection.features import PatchDescription, describe_patches
from bound3d_ray.method.geometry.graph import Graph, build_graph
from bound3d_ray.scene import Cloud, Truth
from bound3d_ray.settings import FillSettings, Settings
from bound3d_ray.synthetic.building import sample_building
from bound3d_ray.synthetic.furniture import CLASSES

SETS_OF_SENSOR = {
    "s3dis": ("s3dis",),
    "scannet": ("scannet", "rescans", "apartment"),
    "tango": ("tango",),
    "phone": ("phone",),
}
CONDITIONS = ("as scanned", "turned", "no colour", "noisy")

_WITHOUT_SCORER = Settings(fill=FillSettings(enabled=False))  # there may be none yet
_GENERATED_ROOMS = 6
_NOISE = (0.003, 0.012)  # metres


@dataclass(frozen=True)
class Room:
    name: str
    classes: list[str]
    cloud: Cloud
    graph: Graph
    boundaries: Boundaries
    truth: Truth | None
    points: np.ndarray  # the given clicks
    answers: np.ndarray  # and their classes

    @cached_property
    def patches(self) -> PatchDescription:
        return describe_patches(self.graph, self.boundaries)

    def points_by_patch(self, segment: np.ndarray) -> sparse.csr_array:
        """(P, classes + 1): how many points of each class a patch holds; unannotated first."""
        patch = self.graph.at_points(self.boundaries.patch_of, -1)
        cells = patch[patch >= 0], segment[patch >= 0] + 1
        return sparse.csr_array((np.ones(len(cells[0]), np.float32), cells))


def place_of(scene: str) -> str:
    """ScanNet numbers the scans of one room `scene0005_00`, `scene0005_01` and so on."""
    return scene[:9] if scene.startswith("scene") and scene[5:9].isdigit() else scene


def read_rooms(
    name: str, clicks: str = "clicks", settings: Settings = _WITHOUT_SCORER
) -> list[Room]:
    folder = data_folder() / name
    scans, names = choose_scans(f"{folder}/scans", None)
    classes = read_classes(f"{folder}/classes.txt")
    truths = find_truth(f"{folder}/truth") if (folder / "truth").exists() else {}
    book, rooms = ClickBook(f"{folder}/{clicks}", scans, names, classes), []
    for scene, scan in scans.items():
        live = LiveScene(scan, book.clicks(scene), settings)
        points, labels, clicked = live.placed
        truth = read_truth(truths[scene], len(live.graph.points), classes) if truths else None
        answers = np.array([*map(classes.index, clicked)])[labels]
        rooms.append(
            Room(scene, classes, live.cloud, live.graph, live.boundaries, truth, points, answers)
        )
    return rooms


def generated_rooms() -> list[Room]:
    rooms, none = [], np.zeros(0, int)
    for seed in range(_GENERATED_ROOMS):
        cloud, truth = sample_building(1, (0.03, 0.045, 0.06)[seed % 3], 1000 + seed)
        rooms.append(Room(f"generated{seed}", CLASSES, cloud, *_prepared(cloud), truth, none, none))
    return rooms


def in_condition(room: Room, condition: str) -> Room:
    """A turn moves the voxels, and so gives other patches."""
    if condition == "as scanned":
        return room
    random = np.random.default_rng(zlib.crc32(f"{room.name} {condition}".encode()))
    coord = Rotation.from_rotvec([0, 0, random.uniform(0, 2 * np.pi)]).apply(room.graph.points)
    if condition == "noisy":
        coord += random.normal(0, random.uniform(*_NOISE), coord.shape)
    cloud = Cloud(coord.astype(np.float32), None if condition == "no colour" else room.cloud.colour)
    graph, boundaries = _prepared(cloud)
    return replace(room, cloud=cloud, graph=graph, boundaries=boundaries)


def _prepared(cloud: Cloud) -> tuple[Graph, Boundaries]:
    graph = build_graph(*cloud, _WITHOUT_SCORER.cloud)
    return graph, find_boundaries(graph, (), _WITHOUT_SCORER)
