"""Generated spaces in metres with z up that could be mistaken for others."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from bound3d_ray.synthetic.building import sample_building
from bound3d_ray.synthetic.furniture import CLASSES


def box(size, corner=(0, 0, 0), spacing=0.08, bottom=True) -> np.ndarray:
    random, faces = np.random.default_rng(0), []
    for axis, end in np.ndindex(3, 2):
        if bottom or (axis, end) != (2, 0):
            shares = random.random((int(np.prod(size) / size[axis] / spacing**2), 3))
            shares[:, axis] = end
            faces.append(shares * size + corner)
    points = np.vstack(faces)
    return random.normal(points, 0.003)


def hall(size, *blocks, spacing=0.15) -> np.ndarray:
    """Each block is a size and a corner."""
    inside = [box(*block, spacing, bottom=block[1][2] > 0) for block in blocks]
    return np.vstack([box(size, spacing=spacing), *inside])


def stairwell(storeys: int, width: float) -> np.ndarray:
    blocks = []
    for flight in range(2 * storeys - 1):
        back = flight % 2
        for step in range(9):
            along = 1.3 + 0.28 * (8 - step if back else step)
            corner = back * width / 2, along, 1.5 * flight + step / 6
            blocks.append(((width / 2, 0.28, 1 / 6), corner))
        blocks.append(((width, 1.3, 0.2), (0, 0 if back else 3.82, 1.5 * flight + 1.3)))
    return hall((width, 5.12, 3 * storeys), *blocks, spacing=0.06)


def turned(coord: np.ndarray, axes: str, *degrees: float) -> np.ndarray:
    return coord @ Rotation.from_euler(axes, degrees, degrees=True).as_matrix().T


def rebuilt(coord: np.ndarray) -> Iterator[np.ndarray]:
    """With the walls three times as high above 1.5 m, and as three storeys."""
    height = coord[:, 2] - np.quantile(coord[:, 2], 0.01)
    yield np.column_stack([coord[:, :2], height + 2 * np.maximum(height - 1.5, 0)])
    yield np.vstack([coord + np.array([0, 0, n * (height.max() + 0.2)]) for n in range(3)])


def awkward_spaces() -> dict[str, np.ndarray]:
    cloud, truth = sample_building(1, 0.06)
    room, classes = cloud.coord, np.array([*CLASSES, "clutter"])[truth.segment]
    furniture = room[np.isin(classes, ["table", "chair", "sofa", "cabinet", "clutter"])]

    def furnished(size):
        places = np.indices((size[0] // 6, size[1] // 5, 1)).reshape(3, -1).T * (6, 5, 0)
        return np.vstack([hall(size, spacing=0.1), *(furniture + place for place in places)])

    racks = [((1.1, 20, 0.1), (x, 5, z)) for x in range(3, 38, 4) for z in (0.2, 2.5, 5, 7.5)]
    crates = [((1.2, 1, 1.5 + x % 3 / 2), (x, y, 0)) for x in range(2, 22, 4) for y in (3, 8, 13)]
    ducts = [((0.4, 8, 0.3), (x, 0, 2.2)) for x in (1, 3, 5, 7)]
    lockers = [((0.5, 3, 1.8), (0, y, 0)) for y in range(1, 28, 5)]
    spaces = {f"empty hall, {high} m": hall((20, 14, high)) for high in (6, 8, 9, 12, 15)}
    spaces |= {f"furnished hall, {high} m": furnished((18, 12, high)) for high in (8, 10, 15)}
    spaces |= {f"stairwell of {count}": stairwell(count, 2.6) for count in (2, 3, 5)}
    spaces |= {
        f"{count} storeys": np.vstack([room + np.array([0, 0, 2.9 * n]) for n in range(count)])
        for count in (2, 3, 8)
    }
    return spaces | {
        "room": room,
        "narrow hall": furnished((6, 5, 9)),
        "hall with a gallery": hall((20, 14, 9), ((4, 14, 0.3), (0, 0, 2.6))),
        "hall with a stage": hall((20, 14, 9), ((6, 10, 1.4), (0, 2, 0))),
        "hall with a cabin": hall((20, 14, 9), ((6, 5, 2.6), (2, 2, 0))),
        "hall with crates": hall((24, 16, 9), *crates),
        "warehouse": hall((40, 30, 10), *racks, spacing=0.2),
        "open-plan office": furnished((36, 25, 3)),
        "rooms side by side": sample_building(200_000, 0.08)[0].coord,
        "basement with ducts": hall((8, 8, 3), *ducts, spacing=0.06),
        "corridor": hall((2, 40, 2.7), spacing=0.08),
        "corridor with lockers": hall((2.6, 30, 2.7), *lockers, spacing=0.08),
        "shaft": hall((2.5, 3, 20), spacing=0.08),
        "bare room": box((4, 3, 2.6)),
        "wall": box((5, 0.1, 2.6), spacing=0.03),
        "furniture alone": furniture,
        "table": room[classes == "table"],
    }
