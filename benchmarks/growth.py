"""How one scene's time grows with its points, clicks and views, and a huge scan's memory."""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.common import data_folder, print_heading, print_row
from bound3d_ray import api
from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.synthetic.building import sample_building
from bound3d_ray.synthetic.furniture import CLASSES

PER_OBJECT = Budget("per-object")
REPEATS = 3
LARGE, HUGE = 5_000_000, 20_000_000


def write_building(folder: Path, points: int, spacing: float, budget: Budget) -> tuple[str, str]:
    cloud, truth = sample_building(points, spacing)
    cloud, truth = (type(table)(*(column[:points] for column in table)) for table in (cloud, truth))
    rows = draw_clicks(budget, truth, np.ones(points, np.bool_), 0, "")
    scan = Path(tempfile.mkdtemp(dir=folder), "building.ply")
    scan.write_bytes(encode_cloud(cloud))
    lines = [
        f"{x},{y},{z},{CLASSES[label]}\n"
        for (x, y, z), label in zip(cloud.coord[rows], truth.segment[rows], strict=True)
    ]
    scan.with_suffix(".csv").write_text("".join(["x,y,z,label\n", *lines]))
    return str(scan), str(scan.with_suffix(".csv"))


def seconds_for(scans: str, clicks: str, *overrides: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        api.label(scans, clicks, out, settings=[*overrides, "cluster={executor: local, cpus: 1}"])
        return time.perf_counter() - start


def time_growth(folder: Path) -> None:
    def building(points, spacing=0.03, budget=PER_OBJECT):
        return write_building(folder, points, spacing, budget)

    filmed = (*(str(data_folder() / "apartment" / part) for part in ("scans", "clicks")),)
    filmed += ("views.keyframe_distance=0",)
    pairs = {
        "Points, as more rooms, from 200,000": [building(n) for n in (200_000, 2_000_000)],
        "Points, as a denser room, from 100,000": [building(100_000), building(10**6, 0.0095)],
        "Clicks, from 1,000 on 200,000 points": [
            building(200_000, budget=Budget("count", n)) for n in (1000, 10_000)
        ],
        "Views of `apartment`, from 10": [(*filmed, f"views.max_keyframes={n}") for n in (10, 100)],
    }
    print_heading("Ten times the", "Seconds before", "Seconds after", "Ratio")
    for name, pair in pairs.items():
        small, large = np.min([[seconds_for(*one) for one in pair] for _ in range(REPEATS)], 0)
        print_row([name], [small, large, large / small])


def time_threads(folder: Path) -> None:
    scan, clicks = write_building(folder, LARGE, 0.03, PER_OBJECT)
    command = [sys.executable, "-m", "bound3d_ray", "label", scan, "--clicks", clicks]
    times, tables = [], set()
    for run, cpus in enumerate([1, 2] * REPEATS):
        out, start = folder / str(run), time.perf_counter()
        options = ["--out", out, "--set", f"cluster.cpus={cpus}"]
        subprocess.run([*command, *options], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
        tables.add(hash((out / "labels/building.parquet").read_bytes()))
    one, two = np.reshape(times, (-1, 2)).T
    print_heading("Labels", "Seconds on one core", "On two", "Ratio, %")
    same = "The same" if len(tables) == 1 else "DIFFERENT"
    print_row([same], [np.median(one), np.median(two), 100 * np.median(one / two)])


def measure_memory(scan: str, clicks: str, out: Path) -> None:
    command = [sys.executable, "-m", "bound3d_ray", "label", scan, "--clicks", clicks, "--out", out]
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command) as run:
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [run, *run.children(recursive=True)]
                peak = max(peak, sum(_own_bytes(process.memory_info()) for process in family))
            time.sleep(0.05)
    if run.returncode:
        sys.exit("The scan was not labelled")
    print(f"\n{peak / 1e9:.2f} GB over all processes, in {time.perf_counter() - start:.0f} s")


def _own_bytes(memory) -> int:
    """Without the libraries, which every process maps but the machine holds once."""
    return memory.rss - memory.shared


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["time", "threads", "memory"])
    part = parser.parse_args().part
    with tempfile.TemporaryDirectory() as scratch:
        if part == "time":
            time_growth(Path(scratch))
        elif part == "threads":
            time_threads(Path(scratch))
        else:
            measure_memory(
                *write_building(Path(scratch), HUGE, 0.03, PER_OBJECT), Path(scratch, "out")
            )


if __name__ == "__main__":
    main()
