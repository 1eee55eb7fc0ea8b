"""One scene of a search: what it is scored against, and a trial's counts on it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.errors import naming
from bound3d_ray.formats.label_table import read_labels
from bound3d_ray.formats.truth import TruthSource, read_truth
from bound3d_ray.method.boundaries.find import Boundaries, find_boundaries
from bound3d_ray.method.geometry.graph import Graph, connect
from bound3d_ray.method.metrics import score
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.propagation.rounds import propagate
from bound3d_ray.pipelines.labelling.jobs import Run, SceneJob
from bound3d_ray.pipelines.labelling.scene_reading import ReadScene, read_here
from bound3d_ray.scene import UNLABELLED, Labels
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import StoredBoundaries
from bound3d_ray.tuning.held_out import GUESSING, draw_stand_ins, labels_at_clicks
from bound3d_ray.tuning.trials import Score


class HeldOutClicks(NamedTuple):
    """By position, since a trial that fuses frames in another way has other rows."""

    position: Floats  # (K, 3)
    labels: Ints  # (K,) indices into `classes`
    classes: list[str]
    stand_ins: Floats  # (draws, K, 3)


Reference = TruthSource | HeldOutClicks


def make_reference(job: SceneJob, run: Run, truth: TruthSource | None, draws: int) -> Reference:
    """Checks the scene's files. With `draws`, trials will label it, so its boundaries are kept."""
    scene = _read(job, run)
    coord, (clicks, labels, classes) = scene.cloud.coord, scene.clicks
    stand_ins: Ints = np.empty((0, len(clicks)), np.int64)
    if truth:
        read_truth(truth, len(coord), run.classes)
    if draws:
        graph, boundaries = _surface(scene, run.settings)
        if not scene.boundaries:
            stored = StoredBoundaries(boundaries, scene.cloud if scene.is_fused else None)
            run.store.write_boundaries(job.scan.name, scene.boundary_key, stored)
        if not truth:
            guess = spread_clicks(graph, boundaries, clicks, labels, GUESSING)
            seed = run.settings.seed
            stand_ins = draw_stand_ins(graph.points, clicks, labels, guess, draws, seed)
    return truth or HeldOutClicks(coord[clicks], labels, classes, coord[stand_ins])


def count_labels(job: SceneJob, run: Run, reference: Reference) -> Ints:
    """Labels the scene with the run's settings, and writes nothing."""
    scene = _read(replace(job, has_boundaries=True), run)
    graph, boundaries = _surface(scene, run.settings)
    coord = scene.cloud.coord
    if not isinstance(reference, HeldOutClicks):
        clicks, labels, classes = scene.clicks
        label = spread_clicks(graph, boundaries, clicks, labels, run.settings).label
        truth = read_truth(reference, len(coord), run.classes).segment
        return count_pairs(truth, _renumbered(label, classes, run.classes), run.classes)

    positions = np.concatenate([reference.position[None], reference.stand_ins])
    rows = _nearest(coord, np.flatnonzero(graph.node_of_point >= 0), positions)
    pairs = labels_at_clicks(
        rows[0],
        reference.labels,
        rows[1:],
        lambda drawn: spread_clicks(graph, boundaries, drawn, reference.labels, run.settings).label,
    )
    truth, label = (_renumbered(own, reference.classes, run.classes) for own in pairs)
    return count_pairs(truth, label, run.classes)


def count_prediction(path: str, classes: list[str], reference: Reference) -> Ints:
    """For a scene that the network has never seen, so its clicks need no stand-ins."""
    coord, label = read_labels(path, classes)
    if not isinstance(reference, HeldOutClicks):
        return count_pairs(read_truth(reference, len(label), classes).segment, label, classes)
    rows = _nearest(coord, np.flatnonzero(label != UNLABELLED), reference.position)
    return count_pairs(
        _renumbered(reference.labels, reference.classes, classes), label[rows], classes
    )


def score_counts(counts: Iterable[Ints], classes: list[str]) -> Score:
    total = np.sum(list(counts), 0)
    scores = score(np.stack([total, np.zeros_like(total)]), classes, 0)  # boundaries play no part
    return Score(scores.miou, scores.coverage, scores.purity)


def _read(job: SceneJob, run: Run) -> ReadScene:
    return read_here(job, run, run.settings.views.max_keyframes)


def _surface(scene: ReadScene, settings: Settings) -> tuple[Graph, Boundaries]:
    with naming(scene.record.scan):
        graph = connect(scene.nodes, settings.cloud)
    return graph, scene.boundaries or find_boundaries(graph, scene.edges, settings)


def spread_clicks(
    graph: Graph, boundaries: Boundaries, clicks: Ints, labels: Ints, settings: Settings
) -> Labels:
    another_round = partial(ArrivalLedger(settings.rounds).report, "")
    return propagate(graph, boundaries, clicks, labels, settings, another_round)


def _nearest(coord: Floats, usable: Ints, positions: Floats) -> Ints:
    tree = KDTree(coord[usable], balanced_tree=False, compact_nodes=False)
    return usable[tree.query(positions)[1]]


def _renumbered(label: Ints, own: list[str], classes: list[str]) -> Ints:
    return np.array([*map(classes.index, own), UNLABELLED])[label]


def count_pairs(truth: Ints, label: Ints, classes: list[str]) -> Ints:
    size = len(classes) + 1
    return np.bincount((truth + 1) * size + label + 1, minlength=size**2).reshape(size, size)
