"""Labels simulated collections, and keeps a sample of the scorer's evidence with the truth."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bound3d_ray.method.collection.class_model import fit_class_model
from bound3d_ray.method.collection.examples import collect_examples
from bound3d_ray.method.collection.forest import draw_by_weight
from bound3d_ray.method.collection.judge import Knowledge
from bound3d_ray.method.collection.scorer import Evidence, Scorer, node_terms
from bound3d_ray.method.propagation.regions import trusted
from bound3d_ray.method.propagation.rounds import propagate
from bound3d_ray.method.propagation.unclicked import label_unclicked
from bound3d_ray.scene import UNLABELLED, Labels
from bound3d_ray.settings import Settings
from scripts.scorer_fitting.habits import Clicked
from scripts.scorer_fitting.rooms import Room

DEFAULTS = Settings()
_EVERY_LABEL = replace(
    DEFAULTS, rounds=replace(DEFAULTS.rounds, boundary_threshold=0, core_threshold=0)
)
_PATCHES, _NODES = 250, 400  # kept of each round, and of each labelling
# An unannotated point is mostly an object that nobody wants, but often a wall left unfinished.
UNANNOTATED_WEIGHT = 0.5


class PatchRows(NamedTuple):
    scene: str
    network: str
    inputs: np.ndarray  # (candidates, inputs)
    right: np.ndarray  # (candidates,) the share of the patch that has the candidate's class
    candidates: np.ndarray  # (patches,) how many each has
    weight: np.ndarray  # (patches,)


class NodeRows(NamedTuple):
    scene: str
    terms: np.ndarray
    right: np.ndarray
    weight: np.ndarray


class _Recorder(Scorer):
    """A scorer that also notes what it is asked. Without weights, it believes nothing."""

    def __init__(
        self, scorer: Scorer, room: Room, segment: np.ndarray, classes: list[int], random
    ) -> None:
        super().__init__(scorer.weights)
        by_patch = room.points_by_patch(segment).toarray()
        by_patch[:, 0] *= UNANNOTATED_WEIGHT
        by_patch = np.pad(by_patch, [(0, 0), (0, max(classes) + 1)])
        self._size = by_patch.sum(1)
        self._right = by_patch[:, np.add(classes, 1)] / self._size[:, None]
        self._room, self._segment, self._classes, self._random = room, segment, classes, random
        self.rows: list[PatchRows | NodeRows] = []

    def chances(self, network: str, evidence: Evidence) -> np.ndarray:
        patches, candidates = np.unique(evidence.patch, return_counts=True)
        side = np.sqrt(self._size[patches], dtype=np.float64)
        draws = round(_PATCHES * side.sum() / np.sqrt(self._size).sum()) + 1
        drawn, times = draw_by_weight(np.cumsum(side), draws, int(self._random.integers(2**31)))
        kept = np.isin(evidence.patch, patches[drawn])
        weight = times * np.sqrt(side[drawn])
        if len(drawn):
            self.rows.append(
                PatchRows(
                    self._room.name,
                    network,
                    evidence.inputs[:, kept].T.astype(np.float16, order="C"),
                    self._right[evidence.patch[kept], evidence.label[kept]],
                    candidates[drawn],
                    (weight * draws / weight.sum()).astype(np.float32),
                )
            )
        if f"{network}0" not in self.weights:
            return np.zeros(len(kept), np.float32)
        return super().chances(network, evidence)

    def node_confidence(self, chance, dissent, in_band) -> np.ndarray:
        self._at_nodes = chance, dissent, in_band
        return (
            super().node_confidence(chance, dissent, in_band) if "node" in self.weights else chance
        )

    def finish(self, labels: Labels) -> list[PatchRows | NodeRows]:
        points = self._random.choice(np.flatnonzero(labels.label != UNLABELLED), _NODES)
        nodes, truth = self._room.graph.node_of_point[points], self._segment[points]
        terms = np.column_stack(node_terms(*(column[nodes] for column in self._at_nodes)))
        right = np.take(self._classes, labels.label[points]) == truth
        weight = np.where(truth == UNLABELLED, UNANNOTATED_WEIGHT, 1)
        return [*self.rows, NodeRows(self._room.name, terms, right, weight)]


def record_collection(
    rooms: list[Room],
    clicks: list[Clicked],
    scorer: Scorer,
    rounds: int,
    random: np.random.Generator,
) -> list[PatchRows | NodeRows]:
    """Each room alone; then, given several rounds, with the class model and without its clicks."""
    rows, examples, seed = [], {}, int(random.integers(2**31))

    def label(room: Room, clicked: Clicked, model=None) -> tuple[Labels, list[str]]:
        classes, numbers = np.unique(clicked.answers, return_inverse=True)
        names = [str(number) for number in classes]
        recorder = _Recorder(scorer, room, clicked.segment, classes.tolist(), random)
        knowledge = Knowledge(model and model.for_scene(room.name, names), room.patches, recorder)
        scene = room.graph, room.boundaries, clicked.points, numbers.astype(np.int32)
        labels = propagate(
            *scene, _EVERY_LABEL, lambda rates: len(rates) < rounds, knowledge=knowledge
        )
        rows.extend(recorder.finish(labels)[bool(model) :])  # a first round is the same either way
        return labels, names

    for room, clicked in zip(rooms, clicks, strict=True):
        labels, names = label(room, clicked)
        sure = trusted(labels.confidence, np.isfinite(labels.boundary_distance), DEFAULTS.rounds)
        labels = labels._replace(label=np.where(sure, labels.label, UNLABELLED))
        examples[room.name] = collect_examples(
            room.graph, room.boundaries, labels, names, seed, room.patches
        )
    if rounds == 1 or len(rooms) == 1:
        return rows
    # In a small collection, the last room stays out of the sample, as one clicked later would.
    model = fit_class_model(dict(list(examples.items())[: -1 if len(rooms) < 4 else None]), seed)
    for room, clicked in zip(rooms, clicks, strict=True):
        if unseen := model.for_scene(room.name):
            label(room, clicked, model)
            recorder = _Recorder(scorer, room, clicked.segment, [*map(int, model.classes)], random)
            label_unclicked(
                room.graph, room.boundaries, DEFAULTS, Knowledge(unseen, room.patches, recorder)
            )
            rows.extend(recorder.rows)
    return rows
