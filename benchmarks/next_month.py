"""Training on s3dis/train.txt with few classes clicked, or month by month, scored on val.txt.

It uses configs/cpu.yaml for fewer steps, with both workers' crops on one core or on a GPU.
"""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.common import data_folder, print_heading, print_row
from benchmarks.unseen_rooms import ONE_CORE
from bound3d_ray import api

CONFIG = Path(__file__).parents[1] / "configs/cpu.yaml"
STEPS = 600
FOUR = "wall", "floor", "door", "window"
NEW_ROOMS = 7


def labelled(out: Path, scenes: list[str], clicks: Path | None = None) -> Path:
    rooms = data_folder() / "s3dis"
    given = {"classes": rooms / "classes.txt", "scenes": scenes, "settings": ONE_CORE}
    api.label(rooms / "scans", clicks or rooms / "clicks", out, **given)
    return out


def trained(stores: list[Path], out: Path, steps: int, earlier: Path | None = None) -> Path:
    settings = (
        *ONE_CORE,
        f"training={{steps: {steps}, batch: 2}}",
        "workers={count: 1, device: auto}",
    )
    api.train(stores, out, start_from=earlier, config=CONFIG, settings=settings)
    return out


def scores(results: Path, only: tuple[str, ...] = ()):
    return api.evaluate(results, data_folder() / "s3dis/truth", only=only, settings=ONE_CORE).scores


def predicted(model: Path) -> Path:
    rooms, out = data_folder() / "s3dis", model.with_name(f"{model.name}-predicted")
    api.predict(model, rooms / "scans", out, scenes=rooms / "val.txt", settings=ONE_CORE)
    return out


def four_classes(out: Path, scenes: list[str]) -> None:
    (clicks := out / "clicks").mkdir(parents=True, exist_ok=True)
    for scene in scenes:
        rows = (data_folder() / f"s3dis/clicks/{scene}.csv").read_text().splitlines()
        kept = (row for row in rows if row.rpartition(",")[2] in ("label", *FOUR))
        (clicks / f"{scene}.csv").write_text("\n".join(kept))
    run = trained([store := labelled(out / "label", scenes, clicks)], out / "train", STEPS)
    results = {"Labels": store, "Last round": run, "Store predicts": predicted(store)}
    results = {
        n: scores(f, FOUR) for n, f in (results | {"Model predicts": predicted(run)}).items()
    }
    print_heading("Precision and recall", "All four", *FOUR)
    for name, found in results.items():
        classes = [found.classes[label] for label in FOUR]
        # From IoU = 1 / (1 / precision + 1 / recall - 1).
        pairs = [(c.purity, 1 / (1 / c.iou - 1 / c.purity + 0.01)) for c in classes]
        recall = np.average([pair[1] for pair in pairs], weights=[c.points for c in classes])
        print_row([name, *(f"{p:.1f}, {r:.1f}" for p, r in [(found.purity, recall), *pairs])], [])


def month_by_month(out: Path, scenes: list[str]) -> None:
    first = labelled(out / "first", scenes[:-NEW_ROOMS])
    second = labelled(out / "second", scenes[-NEW_ROOMS:])
    earlier = trained([first], out / "earlier", STEPS)
    runs = {
        "The first rooms alone": earlier,
        "All, from that model": trained([first, second], out / "later", STEPS // 4, earlier),
    }
    print_models(runs)


def afresh(out: Path, scenes: list[str]) -> None:
    print_models({"All, afresh": trained([labelled(out / "label", scenes)], out / "train", STEPS)})


def print_models(runs: dict[str, Path]) -> None:
    results = {name: scores(predicted(run)) for name, run in runs.items()}
    print_heading("Trained on", "mIoU", "Boundary mIoU")
    for name, found in results.items():
        print_row([name], [found.miou, found.boundary_miou])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", default="build/next-month", type=Path)
    out = parser.parse_args().out.resolve()
    scenes = (data_folder() / "s3dis/train.txt").read_text().split()
    parts = month_by_month, four_classes, afresh
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for job in [pool.submit(part, out / part.__name__, scenes) for part in parts]:
            job.result()


if __name__ == "__main__":
    main()
