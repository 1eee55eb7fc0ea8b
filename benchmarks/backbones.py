"""Trains backbones from the clicks of s3dis/train.txt, and scores them on val.txt.

It runs configs/cpu.yaml with one worker on one thread, in this process, so that CPU time can be
counted. A finished run is kept under --out; an interrupted one resumes.
"""

import argparse
import time
from dataclasses import asdict
from pathlib import Path

import torch

from benchmarks.common import data_folder, label_set, print_heading, print_row
from benchmarks.kept import kept
from bound3d_ray.api import evaluate
from bound3d_ray.config.loading import dump_config, load_config
from bound3d_ray.formats.name_lists import read_names
from bound3d_ray.models.settings import BACKBONES
from bound3d_ray.pipelines.predict import PredictRequest, predict
from bound3d_ray.pipelines.train import train
from bound3d_ray.pipelines.training.plan import TrainRequest

CONFIG = str(Path(__file__).parents[1] / "configs/cpu.yaml")


def measure(rooms, labels, out, config, trained, scored):
    start = time.process_time()
    train(TrainRequest([labels], f"{out}/train", trained), config)
    predict(PredictRequest(f"{out}/train", f"{rooms}/scans", f"{out}/predict", scored), config)
    minutes = (time.process_time() - start) / 60
    scores = evaluate(f"{out}/predict", f"{rooms}/truth").scores
    return asdict(scores) | {"minutes": minutes}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backbones", nargs="*", default=list(BACKBONES))
    parser.add_argument("--out", default="build/backbones", type=Path)
    parser.add_argument("--set", action="append", default=[], help="a setting, as key=value")
    parser.add_argument(
        "--held-out", action="store_true", help="score on every fourth room of train.txt instead"
    )
    arguments = parser.parse_args()
    rooms, out = data_folder() / "s3dis", arguments.out.resolve()
    trained, scored = (read_names(f"{rooms}/{split}.txt") for split in ("train", "val"))
    if arguments.held_out:
        scored = trained[3::4]
        trained = [name for name in trained if name not in scored]
    if not (out / "label/summary.json").exists():
        label_set(rooms, out / "label", "pictures=false")
    torch.set_num_threads(1)
    rows = {}
    for name in arguments.backbones:
        alone = "workers.count=1", "pictures=false", "cluster={executor: local, cpus: 1}"
        config = load_config(CONFIG, [f"model.backbone={name}", *alone, *arguments.set])
        folder = out / "-".join([name, *arguments.set, *["held-out"] * arguments.held_out])
        given = rooms, f"{out}/label", folder, config, trained, scored
        rows[name] = kept(folder, dump_config(config), measure, *given)
    print_heading("Backbone", "mIoU", "Boundary mIoU", "CPU minutes")
    for name, figures in rows.items():
        print_row([name], [figures[key] for key in ("miou", "boundary_miou", "minutes")])


if __name__ == "__main__":
    main()
