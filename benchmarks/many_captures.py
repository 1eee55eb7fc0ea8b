"""A rerun on 2,000 captures of 5,000 frames in a mock bucket, whose 30 million files tasks list.

They are listed once. That listing serves a made-up first run, as in million.py, and the rerun.
"""

import os
import tempfile
import time
from functools import partial

from benchmarks.common import print_heading, print_row
from benchmarks.million import (
    RECORD,
    REQUEST,
    RESULTS,
    clicks_and_record,
    drive,
    in_own_process,
    keys,
    serving,
)
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Config
from bound3d_ray.formats.scans import find_scans
from tests.minio import use_only_own_server

NAMES = [f"room{number:04}" for number in range(int(os.environ.get("SCENES", 2000)))]
FILES = sorted(
    [
        f"{kind}/{n}.{suffix}"
        for kind, suffix in (("color", "jpg"), ("depth", "png"), ("pose", "txt"))
        for n in range(5000)
    ]
    + ["intrinsic/intrinsic_color.txt", "intrinsic/intrinsic_depth.txt", "cloud.ply"]
)


class FrameKeys:
    folders = [f"scans/{name}/" for name in NAMES]

    def __len__(self):
        return len(NAMES) * len(FILES)

    def __getitem__(self, at):
        if isinstance(at, slice):
            return [self[number] for number in range(len(self))[at]]
        return self.folders[at // len(FILES)] + FILES[at % len(FILES)]


def list_and_rerun(clicks, record, written):
    def bucket(*patterns):
        made_up = partial(keys, ("clicks/{}.csv", *patterns), NAMES)
        return serving(made_up, clicks, written, FrameKeys(), 0)

    with bucket():
        start, found = (
            time.perf_counter(),
            find_scans(REQUEST.scans, read_many=reader_for(Config())),
        )
        listing = time.perf_counter() - start
        drive(record, found)
    with bucket(*RESULTS, RECORD):
        return listing, *drive(record, found)


def main():
    use_only_own_server()
    with tempfile.TemporaryDirectory() as written:
        listing, planning, ending, peak = in_own_process(
            list_and_rerun, *clicks_and_record(), written
        )
    print_heading("Scenes", "Listing, s", "The rest of the rerun, s", "Driver's peak, MB")
    print_row([f"{len(NAMES):,}"], [listing, planning + ending, 1024 * peak])


if __name__ == "__main__":
    main()
