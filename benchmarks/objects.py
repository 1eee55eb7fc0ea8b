"""How well the objects match the true ones, with one click on each and with more."""

from dataclasses import astuple, replace

import numpy as np

from benchmarks.common import print_heading, print_row
from benchmarks.corrections import next_clicks
from benchmarks.cross_validation import from_clicks, model_of, shipped
from benchmarks.rooms import Room, rooms_of
from bound3d_ray.method.metrics import object_counts, object_scores
from bound3d_ray.method.objects.find import find_objects
from bound3d_ray.scene import Labels

SETS = "scannet", "rescans", "s3dis"
HABITS = {"One on each object": (1, 0), "And 10 corrections": (1, 10), "Three on each": (3, 0)}


def labelled(name: str, clicks: int, corrections: int = 0) -> list[tuple[Room, Labels]]:
    """As a collection, from so many clicks on each object, and so many corrections a room."""
    rooms = []
    for room in rooms_of(name):
        more = [room.draw("per-object", draw)[0] for draw in range(1, clicks)]
        if corrections:
            is_right = room.label(room.points, room.answers).label == room.truth.segment
            more.append(next_clicks(room, is_right, corrections))
        points = np.unique(np.concatenate([room.points, *more]))
        rooms.append(replace(room, points=points, answers=room.truth.segment[points]))
    model = model_of([(room, from_clicks(room, shipped)) for room in rooms])
    return [(room, from_clicks(room, shipped, model)) for room in rooms]


def figures(rooms: list[tuple[Room, Labels]]) -> tuple[float, ...]:
    counts = np.zeros(4)
    for room, labels in rooms:
        objects = find_objects(room.graph, room.boundaries, labels)
        counts += object_counts(room.truth, labels.label, objects, np.ones(len(room.classes), bool))
    return astuple(object_scores(counts))[1:]


if __name__ == "__main__":
    print_heading("Set", "Clicks", "Mean IoU", "Found", "Labelled objects that are true")
    for name in SETS:
        for title, habit in HABITS.items():
            print_row([f"`{name}`", title], figures(labelled(name, *habit)))
