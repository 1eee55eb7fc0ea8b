"""The ways in which people click, simulated from the ground truth."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.method.geometry.groups import least_of_each
from bound3d_ray.scene import UNLABELLED
from scripts.scorer_fitting.rooms import Room

# With how often each is drawn.
HABITS = {
    "one per object": 0.34,
    "fine classes": 0.14,
    "some classes": 0.16,
    "one per class": 0.08,
    "some objects": 0.06,
    "several per object": 0.08,
    "scattered": 0.06,
    "some wrong": 0.08,
}
_WRONG_SHARE = 0.05
_KINDS = 6  # that a class falls into, where classes are fine


class Clicked(NamedTuple):
    points: np.ndarray
    answers: np.ndarray
    segment: np.ndarray  # the truth that the answers refer to


def click_rooms(rooms: list[Room], habit: str, random: np.random.Generator) -> list[Clicked]:
    """One person clicks all the `rooms`."""
    present = np.unique(np.concatenate([room.truth.segment[::50] for room in rooms]))
    present = present[present != UNLABELLED]
    share = random.uniform(0.1, 0.7)
    chosen = random.choice(present, max(round(share * len(present)), 1), replace=False)
    return [_click(room, habit, chosen, random) for room in rooms]


def _click(room: Room, habit: str, chosen: np.ndarray, random: np.random.Generator) -> Clicked:
    segment, instance = (part.astype(np.int64) for part in room.truth)
    known = random.permutation(np.flatnonzero((segment >= 0) & (room.graph.node_of_point >= 0)))
    _, first, objects = np.unique(
        instance[known] * (segment.max() + 1) + segment[known], True, True
    )
    points = known[first]
    match habit:
        case "fine classes":
            # Objects of like size share a class. Those that fill a room, such as walls, stay one.
            size = np.bincount(objects)
            largest = np.zeros(segment.max() + 1)
            np.maximum.at(largest, segment[points], size)
            splits = (largest < 0.04 * len(known))[segment[points]]
            kind = (2 * np.log(size)).astype(int) % _KINDS * splits
            segment[known] += len(room.classes) * kind[objects]
        case "some classes":
            wanted = np.isin(segment[points], chosen)
            points = points[wanted] if wanted.any() else points[:1]
        case "one per class":
            points = known[least_of_each(segment[known], np.arange(len(known)))]
        case "some objects":
            points = random.permutation(points)[: random.integers(1, len(points) + 1)]
        case "several per object":
            for _ in range(random.integers(1, 4)):
                points = np.union1d(
                    points, known[least_of_each(objects, random.random(len(known)))]
                )
        case "scattered":
            points = known[: int(np.exp(random.uniform(np.log(10), np.log(1500))))]
    points = np.sort(points)
    answers = segment[points]
    if habit == "some wrong":
        wrong = random.random(len(points)) < _WRONG_SHARE
        answers[wrong] = random.choice(np.unique(answers), wrong.sum())
    return Clicked(points, answers, segment)
