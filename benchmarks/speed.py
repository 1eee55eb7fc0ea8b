"""The whole command on 280 scans against a baseline and a pool; one view against its decoding."""

import argparse
import csv
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

from benchmarks.common import HEADINGS, data_folder, figures, print_heading, print_row
from bound3d_ray.cluster.process import become_worker
from bound3d_ray.config.loading import load_config
from bound3d_ray.formats.capture import read_capture
from bound3d_ray.formats.captures.images import read_view
from bound3d_ray.formats.ply import encode_cloud, read_cloud
from bound3d_ray.formats.scans import find_scans
from bound3d_ray.method.boundaries.edges import find_edges
from bound3d_ray.method.boundaries.votes import vote
from bound3d_ray.method.geometry.graph import build_graph
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.pipelines.labelling.plan import LabelPlanner, LabelRequest
from bound3d_ray.pipelines.labelling.scene_reading import FirstPass
from bound3d_ray.pipelines.labelling.scene_step import label_scene
from bound3d_ray.settings import Settings
from bound3d_ray.store.class_model_file import StoredClassModel
from bound3d_ray.store.label_store import LabelStore

COPIES, CORES, PAIRS = 10, 2, 3
WARM_UP = 10  # scenes


def write_rotated(source: Path, target: Path) -> None:
    """Each scan `COPIES` times, each copy turned about the vertical by its own angle."""
    random = np.random.default_rng(0)
    for folder in ("scans", "clicks"):
        (target / folder).mkdir(parents=True)
    shutil.copyfile(source / "classes.txt", target / "classes.txt")
    (target / "truth").mkdir()
    for scan in sorted((source / "scans").glob("*.ply")):
        cloud = read_cloud(str(scan))
        rows = list(csv.DictReader((source / f"clicks/{scan.stem}.csv").read_text().splitlines()))
        clicks = np.array([[float(row[axis]) for axis in "xyz"] for row in rows])
        for copy in range(COPIES):
            name, angle = f"{scan.stem}_{copy}", random.uniform(0, 2 * np.pi)
            cos, sin = np.cos(angle), np.sin(angle)
            turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
            turned = cloud._replace(coord=(cloud.coord @ turn).astype(np.float32))
            (target / f"scans/{name}.ply").write_bytes(encode_cloud(turned))
            lines = [
                f"{x:.5f},{y:.5f},{z:.5f},{row['label']}\n"
                for (x, y, z), row in zip(clicks @ turn, rows, strict=True)
            ]
            (target / f"clicks/{name}.csv").write_text("".join(["x,y,z,label\n", *lines]))
            (target / "truth" / name).symlink_to(source / "truth" / scan.stem)


def seconds_for(*command: object) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    return time.perf_counter() - start


def label_in_a_pool(rooms: Path, on_ray: LabelStore) -> Path:
    """With the class model of the run on Ray, and its sample's boundaries."""
    out, stored = rooms.with_name("pool"), StoredClassModel.needed(on_ray)
    request = LabelRequest(f"{rooms}/scans", f"{rooms}/clicks", str(out), f"{rooms}/classes.txt")
    planner = LabelPlanner(request, load_config(None))
    (out / "boundaries").mkdir()
    for scene in stored.model.scenes:
        shutil.copy(on_ray.path("boundaries", scene), out / "boundaries")
        planner.first_passes[scene] = FirstPass({}, False)
    plan = planner.plan(stored.reference(on_ray))
    calls = [(plan.run, job, ArrivalLedger(plan.run.settings.rounds)) for job in plan.jobs]
    one_thread = mock.patch.dict(os.environ, OMP_NUM_THREADS="1")  # as Ray sets it
    with one_thread, get_context("spawn").Pool(CORES, become_worker) as pool:
        pool.starmap(label_scene, calls, chunksize=1)
    return out


def steady_seconds(out: Path) -> float:
    """From the end of the warm-up's last scene to the end of the last of all."""
    ends = sorted(record.stat().st_mtime for record in (out / "records").iterdir())
    return ends[-1] - ends[WARM_UP - 1]


def time_collection(source: Path, baseline: str | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        rooms, out = Path(scratch, "rooms"), Path(scratch, "out")
        write_rotated(source, rooms)
        times = []
        for _ in range(PAIRS):
            shutil.rmtree(out, ignore_errors=True)
            ours = seconds_for(
                *(sys.executable, "-m", "bound3d_ray", "label", rooms / "scans", "--out", out),
                *("--clicks", rooms / "clicks", "--classes", rooms / "classes.txt"),
                *("--set", f"cluster.cpus={CORES}"),
            )
            theirs = np.nan
            if baseline:
                theirs = seconds_for(*shlex.split(baseline), rooms, Path(scratch, "baseline"))
            times.append((ours, theirs, theirs / ours))
        ours, theirs, ratio = np.median(times, 0)
        summary = json.loads((out / "summary.json").read_text())
        scenes = len(summary["labelled"])
        print(f"{scenes} scans: {ours:.1f} s for the whole command")
        for stage, spent in summary["seconds_by_stage"].items():
            print(f"  {stage}: {1000 * spent / scenes:.0f} ms of one core a scan")
        with_ray, plain = (
            steady_seconds(out),
            steady_seconds(label_in_a_pool(rooms, LabelStore(str(out)))),
        )
        print(f"Once started: {with_ray:.1f} s, {with_ray / plain - 1:+.1%} on a plain pool")
        print(f"{3600 * (scenes - WARM_UP) / with_ray / CORES:,.0f} scans for each core-hour")
        print(f"Baseline: {theirs:.1f} s, so {ratio:.1f} times its throughput")
        print_heading("Set", *HEADINGS)
        print_row(["rotated"], figures(rooms, out))


def time_views(source: Path) -> None:
    cv2.setNumThreads(1)
    [scan], settings = find_scans(str(source / "scans")).values(), Settings()
    capture = read_capture(scan)
    graph = build_graph(*read_cloud(scan.clouds[0].path), settings.cloud)
    times = []
    for frame in capture.frames * 3:
        start = time.perf_counter()
        cv2.imread(frame.colour), cv2.imread(frame.depth, cv2.IMREAD_UNCHANGED)
        decoded = time.perf_counter()
        vote(graph.coord, graph.origin, [find_edges(read_view(frame), settings.views)])
        times.append((decoded - start, time.perf_counter() - decoded))
    decoding, ours = 1000 * np.median(times, 0)
    print(
        f"\nOne view: {ours:.1f} ms, {ours / decoding:.2f} times the {decoding:.1f} ms to decode it"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--baseline", help="a command that takes the set's folder and an output folder"
    )
    baseline = parser.parse_args().baseline
    time_collection(data_folder() / "s3dis", baseline)
    time_views(data_folder() / "apartment")


if __name__ == "__main__":
    main()
