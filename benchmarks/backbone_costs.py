"""Each backbone's size, and its time and memory on one thread for a room of s3dis."""

import argparse
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import torch

from benchmarks.common import data_folder, print_heading
from bound3d_ray.config.loading import load_config
from bound3d_ray.formats.scans import find_scans, read_scan
from bound3d_ray.method.boundaries.find import find_boundaries
from bound3d_ray.method.geometry.graph import build_graph
from bound3d_ray.models.settings import BACKBONES
from bound3d_ray.scene import Origin
from bound3d_ray.training.augment import make_batch
from bound3d_ray.training.inputs import Sample, describe, voxelise
from bound3d_ray.training.trainer import Trainer

ROOM, CLASSES, REPEATS = "Area_6_office_12", 13, 3


def read_room(config):
    """With made-up labels, which cost what true ones do."""
    scan = find_scans(f"{data_folder()}/s3dis/scans")[ROOM]
    graph = build_graph(*read_scan(scan), config.cloud)
    boundaries, rows = find_boundaries(graph, (), config), np.arange(len(graph.coord))
    origin = np.where(rows % 1000, Origin.FILL, Origin.CLICK)
    surface = describe(graph, boundaries, with_colour=True)
    return Sample(surface, rows % CLASSES, None, origin, None, boundaries.distance)


def seconds(work):
    """The median CPU time, after a run to warm up."""
    times = []
    for number in range(REPEATS + 1):
        start = time.process_time()
        work(number)
        times.append(time.process_time() - start)
    return statistics.median(times[1:])


def peak_megabytes():
    """Linux's figure for this program; getrusage would count its parent's too."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def costs(config, room):
    torch.set_num_threads(1)
    trainer = Trainer(config, [1] * CLASSES, 100, torch.device("cpu"))
    voxels, random = voxelise(room.surface, config.model.voxel), np.random.default_rng(0)
    parameters = sum(weights.numel() for weights in trainer.network.backbone.parameters())
    predicting = seconds(lambda _: trainer.averaged(voxels)), peak_megabytes()
    learning = seconds(lambda step: trainer.step(make_batch([room], config, random), step))
    return (
        f"{parameters / 1e6:.2f} M | {learning:.2f} s | {peak_megabytes():.0f} MB | "
        f"{predicting[0]:.2f} s | {predicting[1]:.0f} MB | {len(voxels.cells):,}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbones", nargs="*", default=list(BACKBONES))
    parser.add_argument("--set", action="append", default=[], help="a setting, as key=value")
    arguments = parser.parse_args()
    room = read_room(load_config(None, arguments.set))
    print_heading("Backbone", "Parameters", "Step", "Memory", "Pass", "Memory", "Voxels")
    # A process for each, so that its peak memory is its own.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in arguments.backbones:
            config = load_config(None, [f"model.backbone={name}", *arguments.set])
            print(f"| {name} | {pool.submit(costs, config, room).result()} |", flush=True)


if __name__ == "__main__":
    main()
