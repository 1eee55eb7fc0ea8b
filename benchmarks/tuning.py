"""Whether a search recovers from poor settings, and how well held-out clicks rank its trials."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from benchmarks.common import FIGURES, data_folder, figures, label_set, print_heading, print_row
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.execution import ClusterSettings
from bound3d_ray.config.loading import load_config
from bound3d_ray.formats.name_lists import read_names
from bound3d_ray.formats.truth import find_truth, read_truth
from bound3d_ray.pipelines.labelling.plan import LabelPlanner, LabelRequest
from bound3d_ray.pipelines.labelling.scene_reading import read_scene
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.tuning.held_out import GUESSING, draw_stand_ins, labels_at_clicks
from bound3d_ray.tuning.proposals import propose
from bound3d_ray.tuning.scenes import count_pairs, score_counts
from bound3d_ray.tuning.search import tune
from bound3d_ray.tuning.space import read_space, with_values
from bound3d_ray.tuning.trials import Score

CONFIGS = Path(__file__).parents[1] / "configs"
POOR_LABELS = (
    "fill={reach: 0.3, likeness: 0}",
    "rays.count=0",
    "rounds={maximum: 1, boundary_threshold: 0.99, core_threshold: 0.99}",
)
RANKED_SETTINGS = 40
FOLDS = 3


def labels(data: Path, scratch: Path) -> None:
    """Searches on the training rooms, then labels the validation rooms from their own clicks."""
    folder = data / "s3dis"
    rows = [(("Poor start", ""), None, POOR_LABELS), (("Defaults", ""), None, ())]
    with ray_session(ClusterSettings()):
        for title, truth, least in (
            ("Held-out clicks", None, "95"),
            ("Truth", f"{folder}/truth", "95"),
            ("Held-out clicks", None, "0"),
            ("Truth", f"{folder}/truth", "0"),
        ):
            more = f"data.root={folder}", f"search.min_purity={least}"
            config = load_config(f"{CONFIGS}/tune-labels.yaml", [*POOR_LABELS, *more])
            if not tune(config, truth, out := f"{scratch}/{title}-{least}", restart=False):
                raise RuntimeError(f"{out}: the search failed")
            rows.append(((title, least), f"{out}/best.yaml", ()))
        print_heading("Settings from", "`min_purity`", "mIoU", "Coverage", "Purity")
        for title, file, overrides in rows:
            label_set(folder, scratch / "out", *overrides, "pictures=false", config=file)
            found = figures(folder, scratch / "out", read_names(f"{folder}/val.txt"))
            print_row(title, [found[FIGURES.index(name)] for name in Score._fields])


def ranking(data: Path, scratch: Path) -> None:
    start, trials = load_config(f"{CONFIGS}/tune-labels.yaml"), []
    while len(trials) < RANKED_SETTINGS:  # with no scores to learn from, proposals are random
        trials.append(propose(start, read_space(start.search.space), trials))
    variants = [with_values(start, trial.values) for trial in trials]

    print_heading(
        "Set", "Score", "All", "Better half", "mIoU lost", "Purity", "Error of purity", "Bias"
    )
    for name, clicks, scenes in (
        ("s3dis", None, f"{data}/s3dis/train.txt"),
        ("scannet", None, None),
        ("scannet", "20", None),
    ):
        folder = data / name
        paths = f"{folder}/classes.txt", scenes, f"{folder}/truth"
        request = LabelRequest(
            f"{folder}/scans", clicks or f"{folder}/clicks", str(scratch), *paths
        )
        plan, truth = LabelPlanner(request, start).plan(), find_truth(f"{folder}/truth")
        counts = [_count(job, plan.run, truth[job.scan.name], variants) for job in plan.jobs]
        true, by_stand_ins, left_out = (
            np.array([score_counts(confusion, plan.run.classes) for confusion in kind])
            for kind in np.transpose(counts, (2, 1, 0, 3, 4))
        )
        better = true[:, 0] >= np.median(true[:, 0])
        for title, estimate, scores in (
            ("Stand-ins", by_stand_ins[:, 0], by_stand_ins),
            ("Clicks simply left out", left_out[:, 0], left_out),
            ("Coverage alone", true[:, 1], None),
        ):
            cells = [f"{spearmanr(estimate[rows], true[rows, 0])[0]:.2f}" for rows in (..., better)]
            cells.append(f"{true[:, 0].max() - true[estimate.argmax(), 0]:.1f}")
            if scores is not None:
                error = scores[:, 2] - true[:, 2]
                cells.append(f"{spearmanr(scores[:, 2], true[:, 2])[0]:.2f}")
                cells += [f"{np.abs(error).mean():.1f}", f"{error.mean():+.1f}"]
            print_row([f"{name}, {clicks or 'given'} clicks", title, *cells], [])


def _count(job, run, truth_files, variants):
    """For each variant: the counts on the truth, with stand-ins, and with clicks left out."""
    scene, classes = read_scene(job, run, None), run.classes
    prepared = scene.prepare(run.settings)
    graph = prepared.graph
    clicks, clicked_classes, names = scene.clicks
    number = np.array([*map(classes.index, names), UNLABELLED])
    truth = read_truth(truth_files, len(graph.points), classes).segment
    guess = prepared.label(clicks, clicked_classes, GUESSING)
    stand_ins = draw_stand_ins(
        graph.points, clicks, clicked_classes, guess, variants[0].search.draws, 0
    )
    fold = np.random.default_rng(0).permutation(len(clicks)) % FOLDS

    def count(settings):
        def spread(rows, kept=...):
            return prepared.label(rows[kept], clicked_classes[kept], settings).label

        left_out = np.stack([spread(clicks, fold != n)[clicks] for n in range(FOLDS)])
        pairs = labels_at_clicks(clicks, clicked_classes, stand_ins, spread)
        return [
            count_pairs(truth, number[spread(clicks)], classes),
            count_pairs(number[pairs[0]], number[pairs[1]], classes),
            count_pairs(
                number[clicked_classes], number[left_out[fold, np.arange(len(fold))]], classes
            ),
        ]

    return list(map(count, variants))


def main() -> None:
    parts = {part.__name__: part for part in (labels, ranking)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--out", type=Path, help="Keeps the searches there, so that they resume")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[arguments.part](data_folder(), (arguments.out or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
