"""The ways in which people click, simulated from the ground truth."""

from typing import NamedTuple

import numpy as np

from benchmarks.corrections import next_clicks
from benchmarks.rooms import Room
from bound3d_ray.method.collection.scorer import Scorer
from bound3d_ray.method.geometry.groups import least_of_each
from bound3d_ray.scene import UNLABELLED

# With how often each is drawn.
HABITS = {
    "one per object": 0.34,
    "corrected": 0.14,
    "fine classes": 0.06,
    "small things": 0.04,
    "few classes": 0.16,
    "first clicks": 0.05,
    "one per class": 0.07,
    "some objects": 0.02,
    "several per object": 0.03,
    "scattered": 0.03,
    "some wrong": 0.06,
}
_WRONG_SHARE = 0.05
_MOST_LOOKS, _CLICKS_A_LOOK = 9, 4  # of a person who corrects the labels
_KINDS = 6  # that a class falls into, where classes are fine
_SMALL_CLASSES, _SMALL_RADIUS = 24, (0.03, 0.15)  # metres


class Clicked(NamedTuple):
    points: np.ndarray
    answers: np.ndarray
    segment: np.ndarray  # the truth that the answers refer to


def click_rooms(
    rooms: list[Room], habit: str, scorer: Scorer, random: np.random.Generator
) -> list[Clicked]:
    """One person clicks all the `rooms`, and may correct what the `scorer` makes of that."""
    present = np.unique(np.concatenate([room.truth.segment[::50] for room in rooms]))
    present = present[present != UNLABELLED]
    chosen = random.permutation(present)[: random.integers(2, len(present) // 3 + 3)]
    return [_click(room, habit, chosen, scorer, random) for room in rooms]


def _click(
    room: Room, habit: str, chosen: np.ndarray, scorer: Scorer, random: np.random.Generator
) -> Clicked:
    segment, instance = (part.astype(np.int64) for part in room.truth)
    known = random.permutation(np.flatnonzero((segment >= 0) & (room.graph.node_of_point >= 0)))
    _, first, objects = np.unique(
        instance[known] * (segment.max() + 1) + segment[known], True, True
    )
    points = known[first]
    match habit:
        case "fine classes" | "small things":
            # Objects of like size share a class. Those that fill a room, such as walls, stay one.
            size = np.bincount(objects)
            largest = np.zeros(segment.max() + 1)
            np.maximum.at(largest, segment[points], size)
            splits = (largest < 0.04 * len(known))[segment[points]]
            kind = (2 * np.log(size)).astype(int) % _KINDS * splits
            segment[known] += len(room.classes) * kind[objects]
        case "few classes":
            wanted = np.isin(segment[points], chosen)
            points = points[wanted] if wanted.any() else points[:1]
        case "first clicks":  # which tend to fall on large things
            by_turn = np.argsort(random.exponential(np.bincount(objects) ** -0.5))
            points = points[by_turn[: random.geometric(0.4)]]
        case "one per class":
            points = known[least_of_each(segment[known], np.arange(len(known)))]
        case "some objects":
            points = random.permutation(points)[: random.integers(1, len(points) + 1)]
        case "several per object":
            for _ in range(random.integers(1, 4)):
                points = np.union1d(
                    points, known[least_of_each(objects, random.random(len(known)))]
                )
        case "corrected" if "clicked_node" in scorer.weights:  # the first passes have none
            for _ in range(random.integers(1, _MOST_LOOKS + 1)):
                label = room.label(points, segment[points], scorer=scorer).label
                points = np.union1d(points, next_clicks(room, label == segment, _CLICKS_A_LOOK))
        case "scattered":
            points = known[: int(np.exp(random.uniform(np.log(10), np.log(1500))))]
    if habit == "small things":
        # Sockets, switches and flush lamps, which neither shape nor colour sets apart.
        for point in known[1 : random.integers(4, 12)]:
            distance = np.linalg.norm(room.graph.points - room.graph.points[point], axis=1)
            thing = len(room.classes) * _KINDS + random.integers(_SMALL_CLASSES)
            segment[distance < random.uniform(*_SMALL_RADIUS)] = thing
            points = np.union1d(points, point)
    points = np.sort(points)
    answers = segment[points]
    if habit == "some wrong":
        wrong = random.random(len(points)) < _WRONG_SHARE
        answers[wrong] = random.choice(np.unique(answers), wrong.sum())
    return Clicked(points, answers, segment)
