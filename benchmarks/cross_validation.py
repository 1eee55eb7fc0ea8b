"""Label quality and calibration, with scorers that were not fitted on the room or its sensor."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from benchmarks.common import FIGURES, HEADINGS, data_folder, print_heading, print_row
from benchmarks.rooms import DEFAULTS, Room, rooms_of
from bound3d_ray.method.collection.class_model import ClassModel, fit_class_model
from bound3d_ray.method.collection.examples import collect_examples
from bound3d_ray.method.collection.judge import Knowledge
from bound3d_ray.method.collection.scorer import Scorer, shipped_scorer
from bound3d_ray.method.metrics import confusions, score
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.propagation.rounds import propagate
from bound3d_ray.method.propagation.unclicked import label_unclicked
from bound3d_ray.method.review.purity import pooled, scene_purity
from bound3d_ray.scene import UNLABELLED, Labels
from scripts.scorer_fitting.networks import fit_weights
from scripts.scorer_fitting.passes import fit_scorer
from scripts.scorer_fitting.recording import Rows
from scripts.scorer_fitting.rooms import SETS_OF_SENSOR, place_of, read_rooms

FOLDS, DRAWS = 4, 3
EFFORT = 0.4  # of each fit, against that of the shipped scorer
SETS = [name for names in SETS_OF_SENSOR.values() for name in names]
CONFIDENCES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1)

ScorerOf = Callable[[str], Scorer]  # by the scene's name
Labelled = list[tuple[Room, Labels]]  # whose labels index the room's classes


def shipped(scene: str) -> Scorer:
    return shipped_scorer()


def leaving_out(rows: list[Rows], group_of: dict[str, object]) -> ScorerOf:
    """For each scene, weights that were fitted on no row of its group."""
    fitted = {
        group: fit_weights([row for row in rows if group_of.get(row.scene) != group], EFFORT)
        for group in dict.fromkeys(group_of.values())
    }
    return lambda scene: fitted[group_of[scene]]


def from_clicks(room: Room, scorer_of: ScorerOf, model: ClassModel | None = None) -> Labels:
    asked = model and model.for_scene(room.name, room.classes)
    another_round = partial(ArrivalLedger(DEFAULTS.rounds).report, "")
    scene = room.graph, room.boundaries, room.points, room.answers.astype(np.int32)
    knowledge = Knowledge(asked, room.patches, scorer_of(room.name))
    return propagate(*scene, DEFAULTS, another_round, knowledge=knowledge)


def model_of(alone: Labelled) -> ClassModel:
    examples = {
        room.name: collect_examples(
            room.graph, room.boundaries, labels, room.classes, DEFAULTS.seed, room.patches
        )
        for room, labels in alone
    }
    return fit_class_model(examples, DEFAULTS.seed)


def without_clicks(room: Room, scorer_of: ScorerOf, model: ClassModel, everywhere: bool) -> Labels:
    knowledge = Knowledge(model.for_scene(room.name), room.patches, scorer_of(room.name))
    labels = label_unclicked(room.graph, room.boundaries, DEFAULTS, knowledge, everywhere)
    index = np.array([*map(room.classes.index, model.classes), UNLABELLED])
    return labels._replace(label=index[labels.label])


def cases(scorer_of: ScorerOf, draw: int | None = None) -> Iterator[tuple[str, Labelled]]:
    """With the given clicks, or else with one `draw` of a click on each object."""
    for name in SETS:
        rooms = rooms_of(name)
        if draw is not None:
            drawn = [(room, *room.draw("per-object", draw)) for room in rooms]
            rooms = [replace(room, points=rows, answers=answers) for room, rows, answers in drawn]
        alone = [(room, from_clicks(room, scorer_of)) for room in rooms]
        if len(rooms) > 1:
            model = model_of(alone)
            yield f"`{name}`", [(room, from_clicks(room, scorer_of, model)) for room in rooms]
        yield f"`{name}`" + ", each room alone" * (len(rooms) > 1), alone
        if (listed := data_folder() / name / "val.txt").exists():
            unclicked = [room for room in rooms if room.name in listed.read_text().split()]
            names = {room.name for room in unclicked}
            model = model_of([pair for pair in alone if pair[0].name not in names])
            for title, everywhere in ("no clicks", False), ("predicted", True):
                label = partial(without_clicks, model=model, everywhere=everywhere)
                yield f"`{name}`, {title}", [(room, label(room, scorer_of)) for room in unclicked]


def figures(labelled: Labelled) -> list[float]:
    """FIGURES and the estimated purity."""
    classes = labelled[0][0].classes
    counts = sum(
        confusions(room.graph.points, room.truth.segment, labels.label, len(classes))
        for room, labels in labelled
    )
    scores = score(counts, classes, len(labelled))
    scenes = [(scene_purity(labels), np.count_nonzero(labels.label >= 0)) for _, labels in labelled]
    estimate = pooled([(purity, points) for purity, points in scenes if purity is not None])
    return [*(getattr(scores, name) for name in FIGURES), estimate.purity]


def shares_right(labelled: Labelled) -> list[float]:
    """Of the labels on annotated points, between each two CONFIDENCES."""
    parts = [(labels.label, labels.confidence, room.truth.segment) for room, labels in labelled]
    label, confidence, truth = map(np.concatenate, zip(*parts, strict=True))
    judged = (label != UNLABELLED) & (truth != UNLABELLED)
    band = np.digitize(confidence[judged], CONFIDENCES[1:-1])
    right, count = (
        np.bincount(band, weights, len(CONFIDENCES) - 1)
        for weights in ((label == truth)[judged], None)
    )
    return (100 * right / np.where(count, count, np.nan)).tolist()


def print_table(title: str, scorer_of: ScorerOf) -> None:
    print_heading(title, *HEADINGS, "Estimate")
    for name, labelled in cases(scorer_of):
        print_row([name], figures(labelled))


def print_draws(scorer_of: ScorerOf) -> None:
    draws: dict[str, list[Labelled]] = {}
    for draw in range(1, DRAWS + 1):
        for name, labelled in cases(scorer_of, draw):
            draws.setdefault(name, []).append(labelled)
    print_heading(f"Other rooms, mean of {DRAWS} draws", *HEADINGS, "Estimate")
    for name, each in draws.items():
        print_row([name], np.mean([figures(labelled) for labelled in each], 0).tolist())
    print_heading("Right, at a confidence of", *(f"{a} to {b}" for a, b in pairwise(CONFIDENCES)))
    for name, each in draws.items():
        print_row([name], shares_right([pair for labelled in each for pair in labelled]))


def main(rows: list[Rows]) -> None:
    sensor_of = {
        room.name: sensor
        for sensor, names in SETS_OF_SENSOR.items()
        for name in names
        for room in rooms_of(name)
    }
    places = list(dict.fromkeys(map(place_of, sensor_of)))
    other_rooms = leaving_out(rows, {s: places.index(place_of(s)) % FOLDS for s in sensor_of})
    print_table("Fitted on other rooms", other_rooms)
    print_table("Fitted on other sensors", leaving_out(rows, sensor_of))
    print_draws(other_rooms)


if __name__ == "__main__":
    main(fit_scorer(read_rooms())[1])
