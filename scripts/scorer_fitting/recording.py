"""Labels simulated collections, and keeps a sample of the scorer's evidence with the truth."""

from typing import NamedTuple

import numpy as np

from benchmarks.rooms import DEFAULTS, Room
from bound3d_ray.method.collection.class_model import ClassModel, fit_class_model
from bound3d_ray.method.collection.examples import collect_examples
from bound3d_ray.method.collection.forest import draw_by_weight
from bound3d_ray.method.collection.judge import Knowledge
from bound3d_ray.method.collection.scorer import Evidence, Network, Scorer, node_terms
from bound3d_ray.method.propagation.rounds import propagate
from bound3d_ray.method.propagation.unclicked import label_unclicked
from bound3d_ray.scene import UNLABELLED, Labels
from scripts.scorer_fitting.habits import Clicked

_PATCHES, _NODES = 400, 400  # kept of each round, and of each labelling


class PatchRows(NamedTuple):
    scene: str
    network: Network
    inputs: np.ndarray  # (candidates, inputs)
    right: np.ndarray  # (candidates,) the share of the patch that has the candidate's class
    candidates: np.ndarray  # (patches,) how many each has
    stray: np.ndarray  # (patches,) the share that is unannotated
    weight: np.ndarray  # (patches,)


class NodeRows(NamedTuple):
    scene: str
    network: Network
    terms: np.ndarray
    right: np.ndarray


Rows = PatchRows | NodeRows


class _Recorder(Scorer):
    """A scorer that also notes what it is asked. Without weights, it believes nothing."""

    def __init__(
        self,
        scorer: Scorer,
        room: Room,
        segment: np.ndarray,
        classes: list[int],
        random: np.random.Generator,
    ) -> None:
        super().__init__(scorer.weights)
        by_patch = np.pad(room.points_by_patch(segment).toarray(), [(0, 0), (0, max(classes) + 1)])
        size = by_patch.sum(1)
        self._side, self._stray = np.sqrt(size, dtype=np.float64), by_patch[:, 0] / size
        self._right = by_patch[:, np.add(classes, 1)] / size[:, None]
        self._room, self._segment, self._classes, self._random = room, segment, classes, random
        self._rounds: list[list[Rows]] = [[]]

    def chances(self, network: Network, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        patches, candidates = np.unique(evidence.patch, return_counts=True)
        side = self._side[patches]
        draws = round(_PATCHES * side.sum() / self._side.sum()) + 1
        drawn, times = draw_by_weight(np.cumsum(side), draws, int(self._random.integers(2**31)))
        kept = np.isin(evidence.patch, patches[drawn])
        # Between counting points, as purity does, and counting objects, as mIoU rather does.
        weight = times * np.sqrt(side[drawn])
        if len(drawn):
            self._rounds[-1].append(
                PatchRows(
                    self._room.name,
                    network,
                    evidence.inputs[:, kept].T.astype(np.float16, order="C"),
                    self._right[evidence.patch[kept], evidence.label[kept]],
                    candidates[drawn],
                    self._stray[patches[drawn]],
                    (weight * draws / weight.sum()).astype(np.float32),
                )
            )
        if f"{network}0" not in self.weights:
            return tuple(np.zeros((2, len(kept)), np.float32))
        return super().chances(network, evidence)

    def node_confidence(
        self, network: Network, chance: np.ndarray, dissent: np.ndarray, in_band: np.ndarray
    ) -> np.ndarray:
        self._rounds.append([])
        self._network, self._at_nodes = network, (chance, dissent, in_band)
        if f"{network}_node" not in self.weights:
            return chance
        return super().node_confidence(network, chance, dissent, in_band)

    def rows(self, labels: Labels, first_round: int = 0) -> list[Rows]:
        """Nodes are calibrated on the labels that annotated points get."""
        rows = [row for recorded in self._rounds[first_round:] for row in recorded]
        judged = np.flatnonzero((labels.label != UNLABELLED) & (self._segment != UNLABELLED))
        if len(judged) and f"{self._network}0" in self.weights:
            points = self._random.choice(judged, _NODES * len(judged) // len(labels.label))
            nodes = self._room.graph.node_of_point[points]
            terms = np.column_stack(node_terms(*(column[nodes] for column in self._at_nodes)))
            right = np.take(self._classes, labels.label[points]) == self._segment[points]
            rows.append(NodeRows(self._room.name, self._network, terms, right))
        return rows


def record_collection(
    rooms: list[Room],
    clicks: list[Clicked],
    scorer: Scorer,
    rounds: int,
    random: np.random.Generator,
) -> list[Rows]:
    """Each room alone; then, given several rounds, with the class model and without its clicks."""
    rows, examples, seed = list[Rows](), {}, int(random.integers(2**31))

    def label(room: Room, clicked: Clicked, model: ClassModel | None) -> tuple[Labels, list[str]]:
        classes, numbers = np.unique(clicked.answers, return_inverse=True)
        names = [str(number) for number in classes]
        recorder = _Recorder(scorer, room, clicked.segment, classes.tolist(), random)
        knowledge = Knowledge(model and model.for_scene(room.name, names), room.patches, recorder)
        scene = room.graph, room.boundaries, clicked.points, numbers.astype(np.int32), DEFAULTS
        labels = propagate(*scene, lambda rates: len(rates) < rounds, knowledge=knowledge)
        rows.extend(recorder.rows(labels, 1 if model else 0))  # the first round knows no model
        return labels, names

    for room, clicked in zip(rooms, clicks, strict=True):
        alone = label(room, clicked, None)
        examples[room.name] = collect_examples(
            room.graph, room.boundaries, *alone, seed, room.patches
        )
    if rounds == 1 or len(rooms) == 1:
        return rows
    # In a small collection, the last room may stay out of the sample, as one clicked later would.
    if len(rooms) < 4 and random.random() < 0.3:
        del examples[rooms[-1].name]
    model = fit_class_model(examples, seed)
    for room, clicked in zip(rooms, clicks, strict=True):
        if unseen := model.for_scene(room.name):
            label(room, clicked, model)
            recorder = _Recorder(scorer, room, clicked.segment, [*map(int, model.classes)], random)
            knowledge = Knowledge(unseen, room.patches, recorder)
            rows += recorder.rows(label_unclicked(room.graph, room.boundaries, DEFAULTS, knowledge))
    return rows
