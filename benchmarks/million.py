"""What the driver does alone for a million scans, before and after the cluster's work.

The bucket is a mock. No task runs: every scene gets a copy of one real scene's clicks and record.
"""

import os
import pickle
import resource
import socket
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

from benchmarks.common import label_set, print_heading, print_row
from benchmarks.slow_bucket import etag_of, serve
from bound3d_ray.config.loading import Config
from bound3d_ray.pipelines.labelling.plan import LabelPlanner, LabelRequest
from bound3d_ray.pipelines.plan import conclude
from bound3d_ray.store.files import list_files
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.s3 import Buckets
from bound3d_ray.synthetic.collection import write_room
from bound3d_ray.synthetic.room import Room
from tests.minio import use_only_own_server, wait_for

SCENES = int(os.environ.get("SCENES", 1_000_000))
ROOT = "s3://million"
REQUEST = LabelRequest(f"{ROOT}/scans", f"{ROOT}/clicks", f"{ROOT}/out")
INPUTS = "scans/{}.ply", "clicks/{}.csv"
RESULTS = "out/boundaries/{}.npz", "out/labels/{}.parquet", "out/pictures/{}.png"
RECORD = "out/records/{}.json"


Buckets.lists_in_parts = lambda *_: True  # the mock stands for AWS


def keys(patterns, names=None):
    names = names or [f"site{n // 100:05}/room{n % 100:02}" for n in range(SCENES)]
    return [pattern.format(name) for pattern in patterns for name in names]


def with_a_new_scan(patterns):
    return keys(patterns) + keys(INPUTS, ["new/room"])


def as_from_tasks(read, items, near, requests=1):
    one = pickle.dumps(read(items[0])) if items else b""
    return [pickle.loads(one) for _ in items]


def drive(record, found=None):
    """Seconds to plan, seconds to conclude, and the peak in GB."""
    start = time.perf_counter()
    with mock.patch("bound3d_ray.pipelines.labelling.plan.reader_for", return_value=as_from_tasks):
        plan = LabelPlanner(REQUEST, Config(), found).plan()
    planning, outcomes = time.perf_counter() - start, {}
    for job in plan.jobs:
        name = job.scan.name
        renamed = replace(record, scene=name, scan=job.scan.path, etag=etag_of(RECORD.format(name)))
        renamed = job.key.written_into(renamed, job.scan)
        outcomes[name] = pickle.loads(pickle.dumps(renamed))
    start = time.perf_counter()
    summary = conclude(plan, outcomes)
    assert len(found or range(SCENES)) in (len(summary.labelled), len(summary.reused))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return planning, time.perf_counter() - start, peak


def list_scans():
    start = time.perf_counter()
    return len(list_files(REQUEST.scans)) / (time.perf_counter() - start)


def in_own_process(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def is_open(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))


@contextmanager
def serving(*arguments):
    port = int(os.environ["AWS_ENDPOINT_URL"].rpartition(":")[2])
    (server := get_context("spawn").Process(target=serve, args=(port, *arguments))).start()
    try:
        wait_for(partial(is_open, port))
        yield
    finally:
        server.kill()
        server.join()


def clicks_and_record():
    with tempfile.TemporaryDirectory() as scratch:
        write_room(scratch, "room", Room(1), views=0)
        label_set(Path(scratch), Path(scratch, "out"))
        clicks = Path(scratch, "clicks/room.csv").read_bytes()
        record = LabelStore(f"{scratch}/out").record("room")
    return clicks, replace(record, labels_bytes=len(clicks), labels_checksum=None)


def main():
    use_only_own_server()
    clicks, record = clicks_and_record()
    print_heading("Run", "Planning, s", "Index and summary, s", "Peak, GB")
    with tempfile.TemporaryDirectory() as written:
        finished = *INPUTS, *RESULTS, RECORD
        for run, made_up in (
            ("First", partial(keys, INPUTS)),
            ("Nothing to do", partial(keys, finished)),
            ("One more scan", partial(with_a_new_scan, finished)),
        ):
            with serving(made_up, clicks, written):
                print_row([run], in_own_process(drive, record))
                rate = in_own_process(list_scans)
    print(f"Objects listed in a second: {rate:,.0f}")


if __name__ == "__main__":
    main()
