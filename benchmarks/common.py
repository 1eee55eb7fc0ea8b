"""What the benchmarks share: the data, the command and tables."""

import csv
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from bound3d_ray import api
from bound3d_ray.formats.label_table import read_labels
from bound3d_ray.formats.name_lists import read_classes

FIGURES = ("coverage", "purity", "boundary_coverage", "boundary_purity", "miou", "spill")
HEADINGS = ("Coverage", "Purity", "Boundary coverage", "Boundary purity", "mIoU", "Spill")
PROBE_RADIUS = 0.05  # metres


def data_folder() -> Path:
    if "BOUND3D_DATA" not in os.environ:
        sys.exit("Set BOUND3D_DATA to the folder of real scans; see docs/benchmarks.md")
    return Path(os.environ["BOUND3D_DATA"]).resolve()


def label_set(
    folder: Path, out: Path, *overrides: str, config: str | None = None, clicks: str | None = None
) -> None:
    summary = api.label(
        folder / "scans",
        clicks or folder / "clicks",
        out,
        classes=folder / "classes.txt",
        truth=folder / "truth" if clicks else None,  # for a budget to draw from
        config=config,
        settings=overrides,
    )
    if summary.failures:
        raise RuntimeError(summary.failures)


def figures(folder: Path, out: Path, scenes: list[str] | None = None) -> list[float]:
    scores = api.evaluate(
        out, folder / "truth", classes=folder / "classes.txt", scenes=scenes
    ).scores
    return [getattr(scores, name) for name in FIGURES]


def probe_figures(folder: Path, out: Path) -> list[float]:
    """For a scene without a cloud: probes on the surface, their coverage and their purity."""
    classes = read_classes(f"{folder}/classes.txt")
    probes = list(csv.DictReader((folder / "probes.csv").read_text().splitlines()))
    coord, label = read_labels(f"{out}/labels/{folder.name}.parquet", classes)
    distance, nearest = KDTree(coord).query([[float(p[axis]) for axis in "xyz"] for p in probes])
    given = (distance < PROBE_RADIUS) & (label[nearest] >= 0)
    right = label[nearest] == [classes.index(probe["label"]) for probe in probes]
    return [100 * float(np.mean(part)) for part in (distance < PROBE_RADIUS, given, right[given])]


def print_heading(*cells: str) -> None:
    print("\n| " + " | ".join(cells) + " |\n" + "|---" * len(cells) + "|")


def print_row(names: Sequence[str], values: Sequence[float]) -> None:
    print("| " + " | ".join([*names, *(f"{value:.1f}" for value in values)]) + " |", flush=True)
