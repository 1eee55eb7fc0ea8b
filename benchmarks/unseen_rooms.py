"""Trained models on rooms that they have not seen, by cross-validation. `val.txt` plays no part.

It also shows how the scores of `train --validation` track the true ones, and what the rounds cost.
"""

import argparse
import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.common import data_folder, print_heading, print_row
from benchmarks.kept import kept
from bound3d_ray import api
from scripts.scorer_fitting.rooms import place_of

SETS = {"s3dis": ("s3dis",), "scannet": ("scannet", "rescans")}
FOLDS = 3
ONE_CORE = "pictures=false", "cluster={executor: local, cpus: 1}"
SHORT = "training={steps: 300, crop_points: 20000}", "relabel.maximum=3"


class Fold(NamedTuple):
    rooms: Path  # with scans/, clicks/, truth/ and classes.txt
    out: Path
    trained: list[str]
    unseen: list[str]


def folds_of(name: str, out: Path) -> list[Fold]:
    """A rescan goes with its room."""
    rooms, held_out = out / name / "rooms", (data_folder() / "s3dis/val.txt").read_text().split()
    for part in SETS[name]:
        shutil.copytree(data_folder() / part, rooms, dirs_exist_ok=True, copy_function=_link)
    scenes = sorted(path.stem for path in rooms.glob("clicks/*.csv") if path.stem not in held_out)
    places = list(dict.fromkeys(map(place_of, scenes)))
    fold_of = {scene: places.index(place_of(scene)) % FOLDS for scene in scenes}
    return [
        Fold(
            rooms,
            out / name / str(n),
            *([s for s in scenes if (fold_of[s] == n) == unseen] for unseen in (False, True)),
        )
        for n in range(FOLDS)
    ]


def _link(source: str, target: str) -> None:
    if not Path(target).exists():
        Path(target).symlink_to(source)


def measure(fold: Fold) -> dict:
    rooms, out, trained, unseen = fold
    given = {"classes": rooms / "classes.txt", "settings": ONE_CORE}
    # The training rooms' labels come from a store that has never seen the others' clicks.
    for store, scenes in ("all", trained + unseen), ("label", trained):
        api.label(rooms / "scans", rooms / "clicks", out / store, scenes=scenes, **given)
    stores = out / "all", out / "label"
    run = api.train(stores, out / "train", validation=unseen, settings=ONE_CORE + SHORT)
    figures = {"validation": run.training["validation"]["scores"][-1]}
    for name, model, *more in (
        ("store", "label"),
        ("network", "train", "prediction.forest=0"),
        ("model", "train"),
    ):
        settings = [*ONE_CORE, *more]
        found = api.predict(
            out / model, rooms / "scans", out / name, scenes=unseen, settings=settings
        )
        figures[f"{name} estimate"] = found.estimated_purity
    for name in ("label", "train", "store", "network", "model"):
        figures[name] = asdict(api.evaluate(out / name, rooms / "truth", **given).scores)
    return figures


def kept_figures(fold: Fold) -> dict:
    return kept(fold.out, str(SHORT), measure, fold)


def measure_all(out: Path) -> dict[str, list[tuple[Fold, dict]]]:
    folds = {name: folds_of(name, out.resolve()) for name in SETS}
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        results = {name: pool.map(kept_figures, folds[name]) for name in SETS}
        return {name: list(zip(folds[name], results[name], strict=True)) for name in SETS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="build/unseen", type=Path)
    results = {
        n: [f for _, f in folds] for n, folds in measure_all(parser.parse_args().out).items()
    }

    def means(name: str, step: str, *keys: str) -> list[float]:
        return [np.mean([fold[step][key] for fold in results[name]]) for key in keys]

    print_heading("Set", "Predicted by", "mIoU", "Boundary mIoU", "Coverage", "Purity", "Spill")
    for name in SETS:
        for step in ("store", "network", "model"):
            keys = "miou", "boundary_miou", "coverage", "purity", "spill"
            print_row([name, step], means(name, step, *keys))
    print_heading("Set", "Labels of", "Coverage", "Purity", "Spill")
    for name in SETS:
        for step in ("label", "train"):
            print_row([name, step], means(name, step, "coverage", "purity", "spill"))
    print_heading(
        "Set", "Fold", "True mIoU", "Validation mIoU", "Clicks right", "True purity", "Estimate"
    )
    for name, folds in results.items():
        for number, fold in enumerate(folds):
            true, seen = fold["model"], fold["validation"]
            scores = true["miou"], seen["miou"], seen["clicks_right"], true["purity"]
            print_row([name, str(number + 1)], [*scores, fold["model estimate"]["purity"]])
    for name, folds in results.items():
        pairs = [
            (figures["iou"], fold["model"]["classes"][label]["iou"])
            for fold in folds
            for label, figures in fold["validation"]["classes"].items()
            if label in fold["model"]["classes"]
        ]
        print(
            f"{name}: a class's two IoUs correlate at {np.corrcoef(pairs, rowvar=False)[0, 1]:.2f}"
        )


if __name__ == "__main__":
    main()
