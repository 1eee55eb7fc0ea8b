"""Trains on s3dis/train.txt and scores on val.txt: `cpu`, `backbones` or the paper's `ablation`.

A finished run is kept under --out and an interrupted one resumes, so the command can be repeated.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from benchmarks.common import data_folder, print_heading
from benchmarks.kept import kept
from bound3d_ray.api import evaluate, predict
from bound3d_ray.config.loading import dump_config, load_config
from bound3d_ray.store.files import absolute, list_files, read_text, write_bytes

CONFIGS = Path(__file__).parents[1] / "configs"
SHORT = (
    "training={steps: 300, crop_points: 20000}",
    "cluster={executor: local, cpus: 1}",
    "prediction.forest=0",  # the forests would hide what the network's training does
    "workers={count: 1, device: auto}",
    "pictures=false",
    "data.truth=null",
)
NO_PADC = ("loss={boundary: 0, core_leak: 0, auxiliary: 0}",)
NO_LABELS = (*NO_PADC, "loss={click: 1, class_balance: 0}", "relabel.maximum=1")
PLAIN = (*NO_PADC, "loss.uniform=1")
THREE_SEEDS = {
    "Clicks only": (*NO_LABELS, "loss.consistency=0"),
    "With consistency": NO_LABELS,
    "With one round": (*PLAIN, "rounds.maximum=1", "relabel.maximum=1"),
    "With all rounds": PLAIN,
    "With PADC (the full method)": (),
}
ONE_SEED = {
    "Full, with random rays": ("rays.sampling=random",),
    "Full, with one threshold": (
        f"rounds.boundary_threshold={load_config(None).rounds.core_threshold}",
        f"relabel.boundary_threshold={load_config(None).relabel.core_threshold}",
    ),
    "Full, without the regions": ("model.regions=false",),
    "Full, without the distance weight": ("loss.distance_slope=0",),
    "Full, without the stop-gradient": ("loss.stop_gradient=false",),
}


def measure(out, name, config, *overrides):
    """The figures of one `bound3d run`, from its stored result if its settings are the same."""
    root, out = data_folder() / "s3dis", f"{out}/{'-'.join(name.lower().replace(',', '').split())}"
    data = asdict(load_config(f"{CONFIGS}/cpu.yaml").data) | {"root": str(root), "out": out}
    overrides = [f"data={json.dumps(data)}", *overrides]
    settings = dump_config(load_config(config, overrides))
    return kept(out, settings, run_and_score, root, out, config, overrides)


def run_and_score(root, out, config, overrides):
    command = [sys.executable, "-m", "bound3d_ray", "run", config]
    command += [part for override in overrides for part in ("--set", override)]
    start = time.perf_counter()
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    figures = {"minutes": (time.perf_counter() - start) / 60}
    unseen, from_store = f"{root}/val.txt", []
    if list_files(f"{out}/label/class-model.npz"):
        predict(f"{out}/label", f"{root}/scans", f"{out}/store", scenes=unseen)
        from_store = ["store"]
    for step in ("label", "train", "predict", *from_store):
        figures[step] = asdict(evaluate(f"{out}/{step}", f"{root}/truth").scores)
    seconds = json.loads(read_text(f"{out}/train/summary.json"))["training"]["seconds"]
    figures["waiting"] = 100 * seconds["waiting"] / (seconds["waiting"] + seconds["learning"])
    write_bytes(f"{out}/printed.txt", printed)
    return figures


def print_runs(rows):
    columns = {
        "mIoU": lambda run: run["predict"]["miou"],
        "Boundary mIoU": lambda run: run["predict"]["boundary_miou"],
        "mIoU of the store alone": lambda run: run.get("store", {}).get("miou", math.nan),
        "Label coverage": lambda run: run["train"]["coverage"],
        "Label purity": lambda run: run["train"]["purity"],
        "Waiting, %": lambda run: run["waiting"],
        "Minutes": lambda run: run["minutes"],
    }
    print_heading("Run", *columns)
    for name, futures in rows.items():
        values = [[column(future.result()) for future in futures] for column in columns.values()]
        cells = [
            f"{statistics.mean(figures):.1f}"
            + (f" ± {statistics.stdev(figures):.1f}" if len(figures) > 1 and n < 2 else "")
            for n, figures in enumerate(values)
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["cpu", "backbones", "ablation"])
    parser.add_argument("--out", default="build/training", help="folder or URI")
    arguments = parser.parse_args()
    out, cpu = absolute(arguments.out), f"{CONFIGS}/cpu.yaml"
    with ThreadPoolExecutor(os.cpu_count() if arguments.table == "ablation" else 1) as pool:

        def short(name, seeds, overrides, config=cpu):
            alone = *SHORT, "prediction.passes=4", *overrides
            return [
                pool.submit(measure, out, f"{name} {seed}", config, f"seed={seed}", *alone)
                for seed in range(seeds)
            ]

        if arguments.table == "cpu":
            budgets = {
                "From the clicks": ("data.clicks=clicks", 3),
                "From every true label": ("data.clicks=all", 1),
            }
            uncached = "workers.cache_megabytes=0"  # so that every crop is read from --out
            rows = {
                name: [
                    pool.submit(measure, out, f"{name} {n}", cpu, clicks, f"seed={n}", uncached)
                    for n in range(seeds)
                ]
                for name, (clicks, seeds) in budgets.items()
            }
        elif arguments.table == "backbones":
            rows = {
                name: [pool.submit(measure, out, name, cpu, f"model.backbone={name}")]
                for name in ("small", "ptv2", "bagnet")
            }
        else:
            rows = {name: short(name, 3, changes) for name, changes in THREE_SEEDS.items()}
            rows |= {name: short(name, 1, changes) for name, changes in ONE_SEED.items()}
            rows["paper.yaml"] = short("paper", 1, (), f"{CONFIGS}/paper.yaml")
        print_runs(rows)


if __name__ == "__main__":
    main()
