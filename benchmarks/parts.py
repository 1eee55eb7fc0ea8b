"""BAGNet on the cars with configs/parts-cpu.yaml, on one thread: `figures`, or its `ablation`.

Finished runs are kept under --out, so a repeated command only scores and times them.
"""

import argparse
import statistics
import time
from pathlib import Path

import torch

from benchmarks.common import data_folder, print_heading, print_row
from benchmarks.kept import kept
from bound3d_ray.config.loading import dump_config, load_config
from bound3d_ray.formats.name_lists import read_names
from bound3d_ray.parts import run as parts
from bound3d_ray.parts.model import PartModel

CONFIG = str(Path(__file__).parents[1] / "configs/parts-cpu.yaml")
SHORT = "parts={epochs: 12, halve_every: 2}"
NO_GRAPH, NO_POOLING = "model.graph_points=none", "model.attention_pooling=false"
TABLES = {
    "figures": {
        "BAGNet": (),
        "With a larger share": ("model.graph_share=0.3",),
        "Graph layer on every point": ("model.graph_points=all",),
    },
    "ablation": {
        "Whole": (SHORT,),
        "Without the graph layer": (SHORT, NO_GRAPH),
        "Without attention pooling": (SHORT, NO_POOLING),
        "Without both": (SHORT, NO_GRAPH, NO_POOLING),
    },
}


def measure(cars, trained, scored, out, config):
    start = time.process_time()
    model = parts.train(trained, f"{cars}/classes.txt", f"{out}/train", config, restart=False)
    scores = parts.predict(model, scored, f"{out}/predict", config)
    return {"miou": scores.instance_miou, "minutes": (time.process_time() - start) / 60}


def milliseconds(models, shapes):
    """Each model's median CPU time for a shape, from its points to its labels. They take turns."""
    times = {name: [] for name in models}
    for shape in shapes:
        for name, model in models.items():
            start = time.process_time()
            model.predict(shape)
            times[name].append(1000 * (time.process_time() - start))
    return {name: statistics.median(durations) for name, durations in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--out", default="build/parts", type=Path)
    parser.add_argument("--seeds", default=1, type=int)
    parser.add_argument("--set", action="append", default=[], help="a setting, as key=value")
    parser.add_argument(
        "--held-out", action="store_true", help="score on every fourth car of train.txt instead"
    )
    arguments = parser.parse_args()
    cars, plain = data_folder() / "cars", load_config(CONFIG)
    every = parts.Collection.find(f"{cars}/scans", None, f"{cars}/truth", plain)
    splits = [read_names(f"{cars}/{split}.txt") for split in ("train", "val")]
    if arguments.held_out:
        splits = [name for name in splits[0] if name not in splits[0][3::4]], splits[0][3::4]
    trained, scored = (
        parts.Collection({name: every.scans[name] for name in names}, every.truth, {}, [])
        for names in splits
    )
    torch.set_num_threads(1)
    runs, models = {}, {}
    for seed in range(arguments.seeds):
        for name, overrides in TABLES[arguments.table].items():
            config = load_config(CONFIG, [*overrides, f"seed={seed}", *arguments.set])
            words = [*name.split(), str(seed), *arguments.set, *["held-out"] * arguments.held_out]
            out = arguments.out.resolve() / "-".join(words).lower()
            figures = kept(out, dump_config(config), measure, cars, trained, scored, out, config)
            runs.setdefault(name, []).append(figures)
            models[name] = PartModel.read(f"{out}/train/model.safetensors", config)
    shapes = [shape for _, shape in scored.read(models[name].classes)]
    times = milliseconds(models, 3 * shapes)
    print_heading("Network", "mIoU of each seed", "Mean", "CPU minutes", "Inference, ms a shape")
    for name, repeats in runs.items():
        means = (statistics.mean(run[key] for run in repeats) for key in ("miou", "minutes"))
        print_row([name, ", ".join(str(run["miou"]) for run in repeats)], [*means, times[name]])


if __name__ == "__main__":
    main()
