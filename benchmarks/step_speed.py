"""A training step beside MinkowskiEngine's, kernel maps included, on new geometry each step."""

import argparse
import statistics
import time

import numpy as np
import torch

from benchmarks.common import data_folder, print_heading
from bound3d_ray.config.training import AugmentSettings
from bound3d_ray.formats.ply import read_cloud
from bound3d_ray.models.settings import ModelSettings
from bound3d_ray.training.augment import weak_view
from bound3d_ray.training.inputs import Surface, stack, voxelise
from bound3d_ray.training.network import Network

VOXEL, ROOMS, CLASSES = 0.05, 2, 13


def batches(count):
    random, files = np.random.default_rng(0), sorted((data_folder() / "s3dis/scans").glob("*.ply"))
    for _ in range(count):
        parts = []
        for file in random.choice(files, ROOMS):
            coord, colour = read_cloud(str(file))
            colour = colour / np.float32(255)
            surface = Surface(coord, colour, colour, colour[:, 0], np.zeros(len(coord), bool))
            parts.append(voxelise(weak_view(surface, AugmentSettings(), random), VOXEL))
        voxels = stack(parts)
        yield voxels._replace(of_point=np.arange(len(voxels.cells)))


def stepper(settings):
    network = Network(settings, CLASSES)
    optimizer = torch.optim.SGD(network.parameters(), 0.01, momentum=0.9)

    def step(voxels):
        label = torch.from_numpy(voxels.of_point % CLASSES)
        start = time.perf_counter()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(voxels)[0], label).backward()
        optimizer.step()
        return time.perf_counter() - start

    return step


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1, help="set OMP_NUM_THREADS to the same")
    parser.add_argument("--steps", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    print_heading("Network", "Voxels", "MinkowskiEngine", "float32", "Default precision")
    for backbone in ("minkunet14a", "minkunet34c"):
        kinds = {"engine": "minkowski"}, {"precision": "float32"}, {}
        steps = [stepper(ModelSettings(backbone, **kind)) for kind in kinds]
        # The engines take turns on each batch, and the first batch only warms them up.
        _, *rows = [
            (len(voxels.cells), *(step(voxels) for step in steps))
            for voxels in batches(arguments.steps + 1)
        ]
        voxels, peer, *ours = map(statistics.median, zip(*rows, strict=True))
        ratios = (statistics.median(row[1] / row[column] for row in rows) for column in (2, 3))
        cells = (
            f"{duration:.2f} s, {ratio:.2f}x" for duration, ratio in zip(ours, ratios, strict=True)
        )
        print(f"| {backbone} | {voxels:,.0f} | {peer:.2f} s | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
