"""How often a wrong up axis or unit is named rightly, and how often a right scan is refused."""

import time
from collections.abc import Iterator

import numpy as np

from benchmarks.common import data_folder, print_heading, print_row
from benchmarks.spaces import awkward_spaces, rebuilt, turned
from bound3d_ray.formats.scans import find_scans, read_scan
from bound3d_ray.method.geometry.upright import fitting_axes
from bound3d_ray.scene import Axes
from bound3d_ray.settings import METRES

SETS = ("s3dis", "scannet", "rescans", "tango", "phone", "apartment")
MISTAKES = {f"{up} up": Axes(up=up) for up in ("x", "y", "-x", "-y", "-z")}
MISTAKES |= {unit: Axes(METRES[unit]) for unit in ("ft", "in", "cm", "mm")}
MISTAKES |= {"ft, y up": Axes(METRES["ft"], "y")}


def judged(coord: np.ndarray) -> Axes:
    return fitting_axes(coord, Axes(), judge_unit=True, judge_up=True)


def rooms_in(name: str) -> list[np.ndarray]:
    return [read_scan(scan).coord for scan in find_scans(f"{data_folder()}/{name}/scans").values()]


def variants(coord: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Still in metres with z up: whole, turned, tilted, and cut by upright planes."""
    yield coord
    yield turned(coord, "z", random.uniform(0, 360))
    yield from (turned(coord, axis, 10) for axis in "xy")
    for side in (coord[:, 0], -coord[:, 0], coord[:, 1], -coord[:, 1]):
        yield coord[side <= np.quantile(side, random.uniform(0.25, 0.75))]


def without_floor(coord: np.ndarray) -> np.ndarray:
    return coord[coord[:, 2] > np.quantile(coord[:, 2], 0.01) + 0.15]


def milliseconds(coord: np.ndarray) -> float:
    start = time.process_time()
    judged(coord)
    return 1000 * (time.process_time() - start)


def main() -> None:
    sets = {name: rooms_in(name) for name in SETS}
    print_heading("Named rightly, %", *MISTAKES, "Named wrongly")
    for name, rooms in sets.items():
        right, wrong = [], 0
        for axes in MISTAKES.values():
            found = [judged(axes.restored(room)) for room in rooms]
            right.append(100 * found.count(axes) / len(rooms))
            wrong += len(rooms) - found.count(axes) - found.count(Axes())
        print_row([f"{name} ({len(rooms)})"], [*right, 100 * wrong / len(rooms) / len(MISTAKES)])

    print_heading("In metres with z up", "Scans and variants", "Refused", "Median ms", "Most ms")
    random = np.random.default_rng(0)
    for name, rooms in (sets | {"generated": list(awkward_spaces().values())}).items():
        refused = [judged(coord) != Axes() for room in rooms for coord in variants(room, random)]
        times = [milliseconds(room) for room in rooms]
        print_row([name, str(len(refused)), str(sum(refused))], [np.median(times), max(times)])

    tall = [coord for rooms in sets.values() for room in rooms for coord in rebuilt(room)]
    refused = [judged(coord) != Axes() for coord in tall]
    print(f"\nRefused when made tall or stacked: {sum(refused)} of {len(tall)}")
    refused = [judged(without_floor(room)) != Axes() for rooms in sets.values() for room in rooms]
    print(f"Refused without their floor: {sum(refused)} of {len(refused)}")


if __name__ == "__main__":
    main()
