"""Label quality when people click only some classes or objects, or make mistakes."""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.common import print_heading, print_row
from benchmarks.cross_validation import from_clicks, model_of
from benchmarks.rooms import Room, rooms_of
from bound3d_ray.method.collection.scorer import shipped_scorer
from bound3d_ray.method.geometry.groups import least_of_each
from bound3d_ray.method.review.purity import pooled, scene_purity
from bound3d_ray.scene import UNLABELLED

WRONG_SHARE = 0.05


def only(*names: str) -> Callable:
    def keep(room: Room, _: np.random.Generator) -> Room:
        kept = np.isin(np.take(room.classes, room.answers), names)
        return replace(room, points=room.points[kept], answers=room.answers[kept])

    return keep


def one_for_each_class(room: Room, random: np.random.Generator) -> Room:
    kept = np.sort(least_of_each(room.answers, random.random(len(room.answers))))
    return replace(room, points=room.points[kept], answers=room.answers[kept])


def some_wrong(room: Room, random: np.random.Generator) -> Room:
    shift = random.integers(1, count := len(room.classes), len(room.answers))
    is_wrong = random.random(len(shift)) < WRONG_SHARE
    return replace(room, answers=(room.answers + shift * is_wrong) % count)


HABITS = {
    "Only walls, floors, doors and windows": only("wall", "floor", "door", "window"),
    "Only doors and windows": only("door", "window"),
    "One click for each class": one_for_each_class,
    "5% wrong": some_wrong,
}


def clicked(name: str, habit: Callable, draw: int) -> list[Room]:
    """Draw 0 starts from the given clicks. A room that is left with none is left out."""
    random, rooms = np.random.default_rng(draw), []
    for room in rooms_of(name):
        points, answers = room.draw("per-object", draw) if draw else (room.points, room.answers)
        rooms.append(habit(replace(room, points=points, answers=answers), random))
    return [room for room in rooms if len(room.points)]


def measure(rooms: list[Room]) -> list[float]:
    """The annotated points that are right, the purity and its estimate, in percent."""

    def label(model=None):
        return [(room, from_clicks(room, lambda _: shipped_scorer(), model)) for room in rooms]

    right = judged = known = 0
    scenes = []
    for room, labels in label(model_of(label())):
        truth, has_label = room.truth.segment, labels.label != UNLABELLED
        right += np.sum(has_label & (labels.label == truth))
        judged += np.sum(has_label & (truth != UNLABELLED))
        known += np.sum(truth != UNLABELLED)
        scenes.append((scene_purity(labels), np.count_nonzero(has_label)))
    return [100 * right / known, 100 * right / judged, pooled(scenes).purity]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=["s3dis", "scannet"])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--choices", type=int, default=12, help="of two to four classes")
    arguments = parser.parse_args()
    for name in arguments.sets:
        print_heading(f"`{name}`", "Points right", "Purity", "Estimate")
        for title, habit in HABITS.items():
            draws = [measure(clicked(name, habit, draw)) for draw in range(arguments.draws)]
            print_row([title], np.mean(draws, 0))
        random, rooms = np.random.default_rng(0), rooms_of(name)
        present = np.unique(np.concatenate([room.answers for room in rooms]))
        for draw in range(arguments.choices):
            chosen = np.take(rooms[0].classes, random.choice(present, 2 + draw % 3, replace=False))
            print_row([", ".join(chosen)], measure(clicked(name, only(*chosen), draw)))


if __name__ == "__main__":
    main()
