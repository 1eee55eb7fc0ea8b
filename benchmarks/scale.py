"""How `label` scales, on MinIO: `python -m benchmarks.scale [scenes] [rates] [frames]`."""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import ray

from bound3d_ray.cluster.coordinator import Coordinator
from bound3d_ray.cluster.costs import SMALL_TASK_BYTES
from bound3d_ray.cluster.each_scene import CPUS_PER_BUNDLED_SCENE
from bound3d_ray.cluster.on_ray import RayExecutor
from bound3d_ray.cluster.resources import ended_tasks
from bound3d_ray.cluster.scheduler import run_flows
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.loading import Config
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.pipelines.label import label_planned
from bound3d_ray.pipelines.labelling.plan import LabelPlanner, LabelRequest
from bound3d_ray.scene import Cloud
from bound3d_ray.store import files
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.s3 import buckets
from bound3d_ray.synthetic.building import sample_building
from bound3d_ray.synthetic.collection import write_room
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room
from tests.minio import Minio, use_only_own_server

SCENES = int(os.environ.get("SCENES", 10_000))  # the small run has a tenth
FRAMES, KEYFRAMES = SCENES // 2, min(SCENES // 20, 150)
CORES = 1000
ROOT = "s3://scale"


def upload(objects):
    files.concurrently(lambda item: files.write_bytes(*item), list(objects), ROOT)


def command(part, scratch):
    """Runs `bound3d label`, and gives its times, peak memory and requests to spill."""
    places = [f"{ROOT}/scans{part}", "--clicks", f"{ROOT}/clicks{part}"]
    arguments = ["label", *places, "--out", f"{ROOT}/out{part.replace('/', '-')}"]
    environment = os.environ | {"RAY_TMPDIR": tempfile.mkdtemp(dir=scratch)}
    start, peak = time.perf_counter(), 0
    driver = psutil.Popen(
        [sys.executable, "-m", "bound3d_ray", *arguments],
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while driver.status() != psutil.STATUS_ZOMBIE:
        status = Path(f"/proc/{driver.pid}/status").read_text()
        peak = max([peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
        time.sleep(0.05)
    seconds, cpu = time.perf_counter() - start, sum(driver.cpu_times()[:2])
    if driver.wait():
        raise RuntimeError(f"bound3d {' '.join(arguments)} failed")
    states = Path(environment["RAY_TMPDIR"]).glob("ray/session_2*/logs/debug_state.txt")
    spills = [re.search(r"cumulative spill requests: (\d+)", s.read_text())[1] for s in states]
    return seconds, cpu, peak >> 10, ", ".join(spills) or "no Ray"


def corner(seed):
    """A cubic metre of a generated room as a PLY file, and 30 clicks on it."""
    (coord, colour), truth = sample_building(1, 0.04, seed)
    inside = np.flatnonzero((coord < 1).all(1) & (truth.segment >= 0))
    clicked = np.random.default_rng(seed).choice(inside, 30, replace=False)
    rows = [f"{','.join(map(str, coord[n]))},{CLASSES[truth.segment[n]]}" for n in clicked]
    cloud = encode_cloud(Cloud(coord[inside], colour[inside]))
    return {"scans/{}.ply": cloud, "clicks/{}.csv": "\n".join(["x,y,z,label", *rows]).encode()}


def scenes(minio, scratch):
    corners = [corner(seed) for seed in range(10)]
    upload(
        (f"{ROOT}/{path.format(f'{10 * n // SCENES}/{int(n >= 10)}/{n}')}", data)
        for n in range(SCENES)
        for path, data in corners[n % 10].items()
    )
    print("| Scenes | Run | Seconds | ms a scene | Driver: CPU s | MB | Spills | Requests |")
    for count, part in (10, "/0/0"), (SCENES // 10, "/0"), (SCENES, ""):
        for run in "first", "again":
            before = minio.requests()
            seconds, cpu, megabytes, spills = command(part, scratch)
            print(
                f"| {count:,} | {run} | {seconds:.1f} | {1000 * seconds / count:.1f} | {cpu:.1f} "
                f"| {megabytes} | {spills} | {dict(minio.requests() - before)} |",
                flush=True,
            )


def frames(minio, scratch):
    """A camera that rests at each keyframe, so that both scenes have the same ones."""
    write_room(scratch, "film", Room(1), KEYFRAMES)
    stored = {
        k: files.read_bytes(v.path) for k, v in files.list_files(f"{scratch}/scans/film").items()
    }
    for name, count in ("short", KEYFRAMES), ("long", FRAMES):
        film = {key: data for key, data in stored.items() if not re.search(r"/\d", key)}
        for kind, suffix in ("color", "jpg"), ("depth", "png"), ("pose", "txt"):
            for n in range(count):
                film[f"{kind}/{n}.{suffix}"] = stored[f"{kind}/{n * KEYFRAMES // count}.{suffix}"]
        upload((f"{ROOT}/{name}/film/{key}", data) for key, data in film.items())
    print("| Frames | Keyframes | Seconds on a running Ray, best of 3 | Planning | Requests |")
    with ray_session(Config().cluster):
        for name, count in ("short", KEYFRAMES), ("long", FRAMES):
            times = []
            for attempt in range(3):
                places = f"{ROOT}/{name}", f"{scratch}/clicks/film.csv", f"{ROOT}/{name}{attempt}"
                before, start = minio.requests(), time.perf_counter()
                plan = LabelPlanner(LabelRequest(*places), Config()).plan()
                planned = time.perf_counter()
                label_planned(plan, RayExecutor(Config().cluster), Config())
                times.append((time.perf_counter() - start, planned - start))
            requests, record = (minio.requests() - before).total(), plan.run.store.record("film")
            best, planning = min(times)
            print(f"| {count:,} | {record.keyframes} | {best:.1f} | {planning:.1f} | {requests} |")


def _answer(jobs, run, coordinator, record):
    return [replace(deepcopy(record), scene=job.scan.name) for job in jobs]


def rates(minio, scratch):
    """What one core of the driver or of an actor does in a second. It follows `scenes`."""

    def a_second(count, work, clock=time.process_time):
        start = clock()
        work()
        return f"{count / (clock() - start):,.0f}"

    request = LabelRequest(f"{ROOT}/scans/0", f"{ROOT}/clicks/0", f"{ROOT}/rates")
    plans = []
    planning = a_second(SCENES // 10, lambda: plans.append(LabelPlanner(request, Config()).plan()))
    print("Scenes planned, with their click files read:", planning)
    plan, record = plans[0], LabelStore(f"{ROOT}/out-0").record("0/0")
    with ray_session(Config().cluster):
        executor, coordinator = RayExecutor(Config().cluster), Coordinator(Config().rounds)
        shared = ray.put(plan.run), coordinator, ray.put(record)

        def flow(jobs):
            [task] = yield [executor.task(_answer, SMALL_TASK_BYTES, jobs, *shared)]
            return executor.outcome(task)

        def submit(tasks, size):
            flows = (flow(plan.jobs[:size]) for _ in range(tasks))
            assert all(
                len(results) == size for results in run_flows(flows, lambda: 2 * CORES, ended_tasks)
            )

        submit(10, 1)
        for size in 1, min(CORES // CPUS_PER_BUNDLED_SCENE, SCENES // 20):
            tasks = SCENES // (2 if size == 1 else 5)
            rate = a_second(tasks * size, partial(submit, tasks, size))
            print(f"Scenes sent and received, {size} to a task, {2 * CORES} tasks in flight:", rate)

        family = psutil.Process().children(recursive=True)
        [actor] = [process for process in family if process.name().startswith("ray::Arrival")]
        ask = partial(coordinator.report, rates=[0.5, 0.6])
        asking = partial(files.concurrently, ask, list(map(str, range(SCENES))), ROOT)
        print("Actor's answers:", a_second(SCENES, asking, lambda: sum(actor.cpu_times()[:2])))


def main():
    use_only_own_server()
    with tempfile.TemporaryDirectory() as scratch, closing(Minio(scratch).start()) as minio:
        buckets().mkdir(ROOT)
        for part in scenes, rates, frames:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(minio, scratch)


if __name__ == "__main__":
    main()
