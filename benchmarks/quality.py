"""What `label` gives with the default settings and the given clicks."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.common import (
    FIGURES,
    HEADINGS,
    data_folder,
    label_set,
    print_heading,
    print_row,
    probe_figures,
)
from bound3d_ray import api
from bound3d_ray.formats.name_lists import read_names

ALONE = "collection.sample=0"


def measure(title: str, folder: Path, *settings: str, clicks: Path | None = None, scenes=None):
    """Given `scenes`, only those are scored, and they are the ones without clicks."""
    with tempfile.TemporaryDirectory() as out:
        paths = folder / "scans", clicks or folder / "clicks", out
        summary = api.label(*paths, classes=folder / "classes.txt", settings=settings)
        scores = api.evaluate(out, folder / "truth", scenes=scenes).scores
    estimate = summary.unclicked["estimated_purity"] if scenes else summary.estimated_purity
    values = [*(getattr(scores, name) for name in FIGURES), estimate["purity"]]
    print_row([f"`{folder.name}`{title}"], values)


def main() -> None:
    data = data_folder()
    print_heading("Set", *HEADINGS, "Estimate")
    with tempfile.TemporaryDirectory() as scratch:
        for room in read_names(f"{data}/s3dis/train.txt"):
            shutil.copy(data / f"s3dis/clicks/{room}.csv", scratch)
        measure(", no clicks", data / "s3dis", clicks=Path(scratch), scenes=data / "s3dis/val.txt")
    for name in ("s3dis", "scannet", "rescans", "tango"):
        measure("", data / name)
        measure(", each room alone", data / name, ALONE)
    measure("", data / "phone")
    measure("", apartment := data / "apartment")
    measure(", without views", apartment, "views.use_edges=false")
    measure(", people's clicks", apartment, clicks=apartment / "clicks-human")
    print_heading("Set", "Probes on the surface", "Coverage", "Purity")
    with tempfile.TemporaryDirectory() as out:
        label_set(data / "office", Path(out))
        print_row(["`office`"], probe_figures(data / "office", Path(out)))


if __name__ == "__main__":
    main()
