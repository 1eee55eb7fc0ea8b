"""Label quality on scans that are noisy, dense, colourless, rounded or jittered.

python -m benchmarks.noise [--draws N] [--sets s3dis scannet] [--cases CASE ...]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from benchmarks.common import data_folder, print_heading, print_row
from bound3d_ray import api
from bound3d_ray.formats.label_table import read_labels
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.ply import encode_cloud, read_cloud
from bound3d_ray.scene import Cloud

COPIES = 8  # of each point in a dense cloud
# Each case's noise in metres, and its other changes.
QUALITY = {
    "clean": (0, ()),
    "0.5 cm": (0.005, ()),
    "1 cm": (0.01, ()),
    "2 cm": (0.02, ()),
    "no colour": (0, ("grey",)),
    "dense": (0, ("dense",)),
    "dense, 1 cm": (0.01, ("dense",)),
    "dense, 2 cm": (0.02, ("dense",)),
}
STABILITY = {
    "rounded to 0.1 mm": (0, ("rounded",)),
    "rounded in float32": (0, ("float32", "rounded")),
    "jitter of 0.05 mm": (0.00005, ()),
}


def changed(cloud: Cloud, noise: float, changes, random) -> tuple[Cloud, np.ndarray]:
    """The new cloud, and the row of the old one that each of its points comes from."""
    coord, rows = cloud.coord.astype(np.float64), np.arange(len(cloud.coord))
    if "dense" in changes:  # each copy goes up to half way to one of six neighbours
        rows = rows.repeat(COPIES)
        towards = KDTree(coord).query(coord, 7)[1][rows, random.integers(1, 7, len(rows))]
        coord = coord[rows] + random.uniform(0, 0.5, (len(rows), 1)) * (
            coord[towards] - coord[rows]
        )
    coord = coord + random.normal(0, noise, coord.shape)
    coord = coord.astype(np.float32) if "float32" in changes else coord
    coord = coord.round(4) if "rounded" in changes else coord
    return Cloud(coord, None if "grey" in changes else cloud.colour[rows]), rows


def label_case(folder: Path, case, draw: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each scene's labels and truth. A draw clicks the same point of each object in every case."""
    classes, truths = read_classes(f"{folder}/classes.txt"), {}
    with tempfile.TemporaryDirectory() as scratch:
        (scans := Path(scratch, "scans")).mkdir()
        table = ["scene,index,label"]
        for number, path in enumerate(sorted((folder / "scans").glob("*.ply"))):
            random, truth = np.random.default_rng([draw, number]), folder / "truth" / path.stem
            segment, instance = np.load(truth / "segment.npy"), np.load(truth / "instance.npy")
            known = random.permutation(np.flatnonzero(segment >= 0))
            clicks = known[np.unique(instance[known], return_index=True)[1]]
            cloud, rows = changed(read_cloud(str(path)), *case, random)
            (scans / path.name).write_bytes(encode_cloud(cloud))
            truths[path.stem] = segment[rows]
            table += [f"{path.stem},{rows.searchsorted(c)},{classes[segment[c]]}" for c in clicks]
        Path(scratch, "clicks.csv").write_text("\n".join(table))
        summary = api.label(
            scans,
            f"{scratch}/clicks.csv",
            f"{scratch}/out",
            classes=classes,
            settings=("cluster.executor=local", "cluster.cpus=1", "pictures=false"),
        )
        if summary.failures:
            raise RuntimeError(summary.failures)
        return [
            (read_labels(f"{scratch}/out/labels/{scene}.parquet", classes)[1], truth)
            for scene, truth in truths.items()
        ]


def coverage_and_purity(scenes) -> list[float]:
    label, truth = map(np.concatenate, zip(*scenes, strict=True))
    given = (label >= 0) & (truth >= 0)
    return [100 * given.sum() / (truth >= 0).sum(), 100 * np.mean(label[given] == truth[given])]


def changed_labels(before, after) -> list[float]:
    """The mean and the largest share of a scene's points, counting labels gained or lost."""
    shares = [100 * np.mean(a != b) for (a, _), (b, _) in zip(before, after, strict=True)]
    return [np.mean(shares), max(shares)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--sets", nargs="+", default=["s3dis", "scannet"])
    parser.add_argument("--cases", nargs="+", choices=[*QUALITY, *STABILITY])
    given = parser.parse_args()
    chosen, draws = given.cases or [*QUALITY, *STABILITY], range(given.draws)
    for name in given.sets:
        folder = data_folder() / name
        clean = [label_case(folder, QUALITY["clean"], draw) for draw in draws]
        print_heading(name, "Coverage", "Purity")
        for title in filter(QUALITY.__contains__, chosen):
            runs = (
                clean
                if title == "clean"
                else (label_case(folder, QUALITY[title], d) for d in draws)
            )
            print_row([title], np.mean([*map(coverage_and_purity, runs)], 0).tolist())
        if STABILITY.keys() & chosen:
            print_heading(name, "Labels changed", "In the worst scene")
        for title in filter(STABILITY.__contains__, chosen):
            runs = (label_case(folder, STABILITY[title], draw) for draw in draws)
            print_row([title], np.mean([*map(changed_labels, clean, runs)], 0).tolist())


if __name__ == "__main__":
    main()
