"""One scene of a search: what it is scored against, and a trial's counts on it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.formats.label_table import read_labels
from bound3d_ray.formats.truth import TruthSource, read_truth
from bound3d_ray.method.metrics import score
from bound3d_ray.pipelines.labelling.scene_reading import SceneJob, read_here
from bound3d_ray.pipelines.plan import Run
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.tuning.held_out import GUESSING, draw_stand_ins, labels_at_clicks
from bound3d_ray.tuning.trials import Score


class HeldOutClicks(NamedTuple):
    """By position, since a trial that fuses frames in another way has other rows."""

    position: Floats  # (K, 3)
    labels: Ints  # (K,) indices into `classes`
    classes: list[str]
    stand_ins: Floats  # (draws, K, 3)


Reference = TruthSource | HeldOutClicks


def make_reference(run: Run, job: SceneJob, truth: TruthSource | None, draws: int) -> Reference:
    """Checks the scene's files. With `draws`, trials will label it, so its boundaries are kept."""
    scene = read_here(job, run)
    coord, (clicks, labels, classes) = scene.cloud.coord, scene.clicks
    stand_ins: Ints = np.empty((0, len(clicks)), np.int64)
    if truth:
        read_truth(truth, scene.record.points, run.classes)
    if draws:
        prepared = scene.prepare(run.settings)
        scene.keep_boundaries(run.store, prepared.boundaries)
        if not truth:
            guess = prepared.label(clicks, labels, GUESSING)
            seed = run.settings.seed
            stand_ins = draw_stand_ins(prepared.graph.points, clicks, labels, guess, draws, seed)
    return truth or HeldOutClicks(coord[clicks], labels, classes, coord[stand_ins])


def count_labels(run: Run, job: SceneJob, reference: Reference) -> Ints:
    """Labels the scene with the run's settings, and writes nothing."""
    scene = read_here(replace(job, has_boundaries=True), run)
    prepared = scene.prepare(run.settings)
    coord, model = scene.cloud.coord, run.class_model.load() if run.class_model else None

    def spread(clicks: Ints, labels: Ints, classes: list[str]) -> Ints:
        unseen = model.for_scene(job.scan.name, classes) if model else None
        return prepared.label(clicks, labels, run.settings, model=unseen).label

    if not isinstance(reference, HeldOutClicks):
        label, classes = spread(*scene.clicks), scene.clicks.classes
        truth = read_truth(reference, scene.record.points, run.classes).segment
        return count_pairs(
            truth, _renumbered(label[: len(truth)], classes, run.classes), run.classes
        )

    positions = np.concatenate([reference.position[None], reference.stand_ins])
    rows = _nearest(coord, np.flatnonzero(prepared.graph.node_of_point >= 0), positions)
    pairs = labels_at_clicks(
        rows[0],
        reference.labels,
        rows[1:],
        lambda drawn: spread(drawn, reference.labels, reference.classes),
    )
    truth, label = (_renumbered(side, reference.classes, run.classes) for side in pairs)
    return count_pairs(truth, label, run.classes)


def count_prediction(classes: list[str], path: str, reference: Reference) -> Ints:
    """For a scene that the network has never seen, so its clicks need no stand-ins."""
    coord, label = read_labels(path, classes)
    if not isinstance(reference, HeldOutClicks):
        return count_pairs(read_truth(reference, len(label), classes).segment, label, classes)
    rows = _nearest(coord, np.flatnonzero(np.isfinite(coord).all(1)), reference.position)
    return count_pairs(
        _renumbered(reference.labels, reference.classes, classes), label[rows], classes
    )


def score_counts(counts: Iterable[Ints], classes: list[str]) -> Score:
    total = np.sum(list(counts), 0)
    scores = score(np.stack([total, np.zeros_like(total)]), classes, 0)  # boundaries play no part
    return Score(scores.miou, scores.coverage, scores.purity)


def _nearest(coord: Floats, usable: Ints, positions: Floats) -> Ints:
    tree = KDTree(coord[usable], balanced_tree=False, compact_nodes=False)
    return usable[tree.query(positions)[1]]


def _renumbered(label: Ints, scene_classes: list[str], classes: list[str]) -> Ints:
    """What is unwanted has no class."""
    return np.array(
        [classes.index(n) if n in classes else UNLABELLED for n in (*scene_classes, None)]
    )[label]


def count_pairs(truth: Ints, label: Ints, classes: list[str]) -> Ints:
    size = len(classes) + 1
    return np.bincount((truth + 1) * size + label + 1, minlength=size**2).reshape(size, size)
