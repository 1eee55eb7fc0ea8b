"""Furnished rooms side by side, sampled straight from their boxes: any size, and no Open3D."""

from itertools import count, cycle

import numpy as np
from scipy.spatial.transform import Rotation

from bound3d_ray.arrays import Bools, Floats
from bound3d_ray.scene import UNLABELLED, Cloud, Truth
from bound3d_ray.synthetic.furniture import CLASSES, HEIGHT, Box, Thing, furnish

_PITCH = 6.0  # metres from one room to the next
_ROOMS_IN_A_ROW = 10
_DISTINCT_ROOMS = 8
_NOISE = 0.002  # metres


def sample_building(points: int, spacing: float = 0.03, seed: int = 0) -> tuple[Cloud, Truth]:
    """Whole rooms, as few as hold `points`."""
    random, objects = np.random.default_rng(seed), count()
    coords, colours, segments, instances = [], [], [], []
    for number, room in enumerate(cycle(_room(spacing, random) for _ in range(_DISTINCT_ROOMS))):
        corner = _PITCH * np.array([*divmod(number, _ROOMS_IN_A_ROW), 0])
        for thing, surface in room:
            coords.append(random.normal(surface + corner, _NOISE).astype(np.float32))
            colour = random.normal(thing.colour, 2, surface.shape)
            colours.append(colour.clip(0, 255).astype(np.uint8))
            label = CLASSES.index(thing.name) if thing.name else UNLABELLED
            segments.append(np.full(len(surface), label, np.int32))
            instances.append(np.full(len(surface), next(objects), np.int32))
        if sum(map(len, coords)) >= points:
            break
    cloud = Cloud(np.vstack(coords), np.vstack(colours))
    return cloud, Truth(np.concatenate(segments), np.concatenate(instances))


def _room(spacing: float, random: np.random.Generator) -> list[tuple[Thing, Floats]]:
    """Each thing with the points of its surface that face the room's air."""
    size, things = furnish(random)
    surfaces = [
        np.vstack([_faces(box, spacing, random) for box in thing.boxes]) @ _turn(thing).T
        + (*thing.place, 0)
        for thing in things
    ]
    points = np.vstack(surfaces)
    seen = _inside(points, (0, size[0], 0, size[1], 0, HEIGHT))
    for thing in things:
        local = (points - (*thing.place, 0)) @ _turn(thing)
        seen &= ~np.any([_inside(local, box) for box in thing.boxes], 0)
    parts = np.split(seen, np.cumsum([len(surface) for surface in surfaces[:-1]]))
    return [(t, surface[part]) for t, surface, part in zip(things, surfaces, parts, strict=True)]


def _turn(thing: Thing) -> Floats:
    return Rotation.from_rotvec([0, 0, thing.yaw]).as_matrix()


def _inside(points: Floats, box: Box) -> Bools:
    sides = zip(points.T, box[::2], box[1::2], strict=True)
    return np.all([(low < axis) & (axis < high) for axis, low, high in sides], 0)


def _faces(box: Box, spacing: float, random: np.random.Generator) -> Floats:
    """A jittered lattice on each of the six sides, just outside it."""
    low, high = np.array(box[::2]) - _NOISE, np.array(box[1::2]) + _NOISE
    sides = []
    for axis, end in np.ndindex(3, 2):
        counts = np.maximum(np.rint((high - low) / spacing), 1).astype(int)
        counts[axis] = 1
        cells = np.indices(counts.tolist()).reshape(3, -1).T
        shares = (cells + random.uniform(0.3, 0.7, cells.shape)) / counts
        shares[:, axis] = end
        sides.append(low + shares * (high - low))
    return np.vstack(sides)
