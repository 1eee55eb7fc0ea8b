"""Scans a furnished room by ray casting: a cloud with ground truth, and noisy RGB-D views."""

from typing import NamedTuple

import numpy as np
import open3d as o3d

from bound3d_ray.arrays import Bytes, Floats, Ints
from bound3d_ray.method.geometry.grid import hash_cells
from bound3d_ray.method.geometry.vectors import row_dots, unit_rows
from bound3d_ray.scene import UNLABELLED, Cloud, Pinhole, Truth, View
from bound3d_ray.synthetic.furniture import CLASSES, furnish

_EYE_HEIGHT = 1.5
_STATIONS = ((0.25, 0.2), (0.75, 0.2), (0.75, 0.8), (0.25, 0.8))  # shares of the room's sides
_DEPTH_SIZE, _COLOUR_SIZE = (320, 240), (480, 360)
_LIGHT = np.array([0.3, 0.5, 0.8])


class _Hits(NamedTuple):
    distance: Floats  # in lengths of the ray's direction
    point: Floats
    thing: Ints
    colour: Bytes
    incidence: Floats  # cosine


class Room:
    """The same seed always gives the same room, cloud and views."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        size, self.things = furnish(np.random.default_rng(seed))
        self._stations = np.column_stack([_STATIONS * size, np.full(len(_STATIONS), _EYE_HEIGHT)])
        self._scene, thing_of_box = o3d.t.geometry.RaycastingScene(), []
        for number, thing in enumerate(self.things):
            turn = o3d.geometry.get_rotation_matrix_from_xyz((0, 0, thing.yaw))
            for box in thing.boxes:
                low, high = np.array(box[::2]), np.array(box[1::2])
                mesh = o3d.geometry.TriangleMesh.create_box(*(high - low)).translate(low)
                mesh.rotate(turn, center=(0, 0, 0)).translate((*thing.place, 0))
                self._scene.add_triangles(o3d.t.geometry.TriangleMesh.from_legacy(mesh))
                thing_of_box.append(number)
        self._thing_of_box = np.array(thing_of_box)

    def scan(self, spacing: float = 0.03) -> tuple[Cloud, Truth]:
        """What a laser scanner sees from four stations, thinned to `spacing`."""
        random = np.random.default_rng([self._seed, 1])
        count = round(300 / spacing**2)
        origins = self._stations[random.integers(len(self._stations), size=count)]
        hits = self._cast(origins, unit_rows(random.normal(size=(count, 3))), random)
        found = np.flatnonzero(np.isfinite(hits.distance))
        kept = found[np.unique(hash_cells(hits.point[found], spacing)[1], return_index=True)[1]]
        coord = hits.point[kept] + random.normal(0, 0.002, (len(kept), 3))
        classes = np.array([CLASSES.index(t.name) if t.name else UNLABELLED for t in self.things])
        truth = Truth(classes[hits.thing[kept]], hits.thing[kept])
        return Cloud(coord.astype(np.float32), hits.colour[kept]), truth

    def view(self, number: int) -> View:
        """Views go round the stations, turning by the golden angle and nodding."""
        random = np.random.default_rng([self._seed, 2, number])
        yaw, pitch = 2.4 * number, (-0.55, -0.25, 0.15)[number % 3]
        ahead = np.array([np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
        right = np.array([np.sin(yaw), -np.cos(yaw), 0])
        pose = np.eye(4)
        pose[:3] = np.column_stack(
            [right, np.cross(ahead, right), ahead, self._stations[number % len(self._stations)]]
        )
        colour_camera, seen = self._look(pose, _COLOUR_SIZE, random)
        depth_camera, ranged = self._look(pose, _DEPTH_SIZE, random)
        # A structured-light sensor errs in disparity, rounds it, and is blind at grazing angles.
        disparity = 1 / ranged.distance + random.normal(0, 0.001, len(ranged.distance))
        depth = 1000 / (np.rint(disparity / 0.002) * 0.002).clip(0.02)
        depth[~(ranged.incidence > 0.15)] = 0
        return View(
            pose,
            seen.colour.reshape(*_COLOUR_SIZE[::-1], 3),
            colour_camera,
            np.rint(depth).astype(np.uint16).reshape(_DEPTH_SIZE[::-1]),
            depth_camera,
        )

    def _look(
        self, pose: Floats, size: tuple[int, int], random: np.random.Generator
    ) -> tuple[Pinhole, _Hits]:
        width, height = size
        camera = Pinhole(0.75 * width, 0.75 * width, (width - 1) / 2, (height - 1) / 2)
        v, u = np.divmod(np.arange(width * height), width)
        directions = camera.lift(u, v, np.ones(len(u))) @ pose[:3, :3].T
        return camera, self._cast(
            np.broadcast_to(pose[:3, 3], directions.shape), directions, random
        )

    def _cast(self, origins: Floats, directions: Floats, random: np.random.Generator) -> _Hits:
        found = self._scene.cast_rays(np.hstack([origins, directions]).astype(np.float32))
        distance, normal = found["t_hit"].numpy(), found["primitive_normals"].numpy()
        thing = self._thing_of_box.take(found["geometry_ids"].numpy(), mode="clip")
        point = origins + np.nan_to_num(distance, posinf=0)[:, None] * directions
        light = 0.78 + 0.2 * np.abs(normal @ _LIGHT) + 0.03 * np.sin(point @ [1.7, 2.3, 1.1])
        colour = np.array([item.colour for item in self.things])[thing] * light[:, None]
        colour += random.normal(0, 2, (len(colour), 1))
        incidence = np.abs(row_dots(normal, unit_rows(directions)))
        return _Hits(distance, point, thing, colour.clip(0, 255).astype(np.uint8), incidence)
