"""Furnished rooms side by side, sampled straight from their boxes: any size, and no Open3D."""

from itertools import count

import numpy as np
from scipy.spatial.transform import Rotation

from bound3d_ray.arrays import Floats
from bound3d_ray.scene import UNLABELLED, Cloud, Truth
from bound3d_ray.synthetic.furniture import CLASSES, HEIGHT, Box, furnish

_PITCH = 6.0  # metres from one room to the next
_ROOMS_IN_A_ROW = 10
_NOISE = 0.002  # metres


def sample_building(points: int, spacing: float = 0.03, seed: int = 0) -> tuple[Cloud, Truth]:
    """Whole rooms, as few as hold `points`."""
    random, things = np.random.default_rng(seed), count()
    coords, colours, segments, instances = [], [], [], []
    for number in count():
        size, furniture = furnish(random)
        corner = _PITCH * np.array([*divmod(number, _ROOMS_IN_A_ROW), 0])
        for thing in furniture:
            turn = Rotation.from_rotvec([0, 0, thing.yaw]).as_matrix()
            faces = np.vstack([_faces(box, spacing, random) for box in thing.boxes], dtype=float)
            placed = faces @ turn.T + (*thing.place, 0)
            indoors = np.all((placed > -_NOISE) & (placed < np.append(size, HEIGHT) + _NOISE), 1)
            shape = np.count_nonzero(indoors), 3
            noisy = placed[indoors] + corner + random.normal(0, _NOISE, shape)
            coords.append(noisy.astype(np.float32))
            colours.append(random.normal(thing.colour, 2, shape).clip(0, 255).astype(np.uint8))
            label = CLASSES.index(thing.name) if thing.name else UNLABELLED
            segments.append(np.full(shape[0], label, np.int32))
            instances.append(np.full(shape[0], next(things), np.int32))
        if sum(map(len, coords)) >= points:
            break
    cloud = Cloud(np.vstack(coords), np.vstack(colours))
    return cloud, Truth(np.concatenate(segments), np.concatenate(instances))


def _faces(box: Box, spacing: float, random: np.random.Generator) -> Floats:
    """A jittered lattice on each of the six sides."""
    low, high = np.array(box[::2]), np.array(box[1::2])
    sides = []
    for axis, end in np.ndindex(3, 2):
        counts = np.maximum(np.rint((high - low) / spacing), 1).astype(int)
        counts[axis] = 1
        cells = np.indices(counts.tolist()).reshape(3, -1).T
        shares = (cells + random.uniform(0.3, 0.7, cells.shape)) / counts
        shares[:, axis] = end
        sides.append(low + shares * (high - low))
    return np.vstack(sides)
