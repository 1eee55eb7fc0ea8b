"""Whole commands on one room of `s3dis`, where start-up is most of the time."""

import argparse
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, print_heading, print_row
from benchmarks.speed import seconds_for

ROOMS = "Area_6_office_1", "Area_6_pantry_1", "Area_6_hallway_3"
REPEATS = 3
BOUND3D = sys.executable, "-m", "bound3d_ray"


def time_room(source: Path, room: str, baseline: str | None, run: str | None) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        alone = Path(scratch)
        for file in (f"scans/{room}.ply", f"clicks/{room}.csv", "classes.txt"):
            (alone / file).parent.mkdir(exist_ok=True)
            shutil.copyfile(source / file, alone / file)
        label = *BOUND3D, "label", alone / "scans", "--clicks", alone / "clicks", "--out"
        commands = {
            "`label`": (*label, alone / "out"),
            "`label` on Ray": (*label, alone / "ray", "--set", "cluster.executor=ray"),
        }
        for title, model in (("a label store", alone / "out"), ("a network", run)):
            predict = *BOUND3D, "predict", model, alone / "scans", "--out", alone / title
            commands |= {f"`predict` with {title}": predict} if model else {}
        if baseline:
            commands["The baseline"] = *shlex.split(baseline), alone, alone / "baseline"
        return {title: seconds_for(*command) for title, command in commands.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", help="a command that takes a set's folder and an output")
    parser.add_argument("--run", help="the results of `train` on `s3dis`, to time `predict` with")
    arguments = parser.parse_args()
    source, options = data_folder() / "s3dis", (arguments.baseline, arguments.run)
    times = [[time_room(source, room, *options) for room in ROOMS] for _ in range(REPEATS)]
    print_heading("Median seconds", *ROOMS)
    for title in times[0][0]:
        print_row([title], np.median([[room[title] for room in run] for run in times], 0))


if __name__ == "__main__":
    main()
