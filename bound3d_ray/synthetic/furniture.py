"""Furnished rooms, made of boxes."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats

CLASSES = ["floor", "ceiling", "wall", "door", "board", "table", "chair", "sofa", "cabinet"]
HEIGHT = 2.6

Box = tuple[float, float, float, float, float, float]  # x from, to; y from, to; z from, to


class Thing(NamedTuple):
    """One object. Those without a class stand for the things that nobody clicks."""

    name: str | None
    boxes: list[Box]  # around its own origin, with its back toward -y
    colour: tuple[int, int, int]
    place: tuple[float, float] = (0, 0)
    yaw: float = 0


class Layout(NamedTuple):
    size: Floats  # (2,) metres
    things: list[Thing]


def furnish(random: np.random.Generator) -> Layout:
    width, depth = random.uniform(4.4, 5.4), random.uniform(3.8, 4.4)
    middle = width / 2 + random.uniform(-0.2, 0.2), depth / 2 + random.uniform(-0.1, 0.1)
    paint, quarter = (212, 206, 190), np.pi / 2
    things = [
        Thing("floor", [(0, width, 0, depth, -0.1, 0)], (128, 112, 96)),
        Thing("ceiling", [(0, width, 0, depth, HEIGHT, HEIGHT + 0.1)], (232, 232, 228)),
        Thing("wall", [(0, width, -0.1, 0, 0, HEIGHT)], paint),
        Thing("wall", [(0, width, depth, depth + 0.1, 0, HEIGHT)], paint),
        Thing("wall", [(-0.1, 0, 0, depth, 0, HEIGHT)], paint),
        Thing("wall", [(width, width + 0.1, 0, depth, 0, HEIGHT)], paint),
        Thing(
            "door", [(-0.45, 0.45, 0, 0.04, 0, 2.05)], (150, 104, 62), (random.uniform(0.8, 1.4), 0)
        ),
        Thing("board", [(-0.8, 0.8, 0, 0.03, 1, 2)], (52, 92, 72), (random.uniform(2.9, 3.4), 0)),
        Thing("sofa", _sofa(), (72, 88, 132), (0.05, random.uniform(1.8, 2.4)), -quarter),
        Thing(
            "cabinet",
            [(-0.5, 0.5, 0, 0.45, 0, 1.8)],
            (172, 150, 112),
            (width, random.uniform(1, 2.8)),
            quarter,
        ),
        Thing("table", _top_on_legs(0.7, 0.4, 0.75), (186, 142, 92), middle),
        Thing(
            None, [(-0.15, 0.15, -0.1, 0.1, 0.75, 0.95)], (40, 40, 44), middle, random.uniform(0, 3)
        ),
        Thing(
            None,
            [(-0.2, 0.2, -0.2, 0.2, 0, 0.5)],
            (70, 130, 80),
            (random.uniform(1.5, 3), depth - 0.4),
        ),
    ]
    for side in (-1, 1):
        place = middle[0] + random.uniform(-0.3, 0.3), middle[1] + side * 0.8
        yaw = (side + 1) * quarter + random.uniform(-0.4, 0.4)
        boxes = [*_top_on_legs(0.23, 0.23, 0.46), (-0.23, 0.23, -0.23, -0.18, 0.46, 0.92)]
        things.append(Thing("chair", boxes, (150, 52, 48), place, yaw))
    return Layout(np.array([width, depth]), things)


def _top_on_legs(half_x: float, half_y: float, height: float) -> list[Box]:
    corners = [(x, y) for x in (-half_x, half_x - 0.05) for y in (-half_y, half_y - 0.05)]
    legs: list[Box] = [(x, x + 0.05, y, y + 0.05, 0, height - 0.05) for x, y in corners]
    return [(-half_x, half_x, -half_y, half_y, height - 0.05, height), *legs]


def _sofa() -> list[Box]:
    seat, back = (-0.9, 0.9, 0, 0.85, 0, 0.42), (-0.9, 0.9, 0, 0.22, 0.42, 0.85)
    return [seat, back, (-0.9, -0.72, 0.22, 0.85, 0.42, 0.6), (0.72, 0.9, 0.22, 0.85, 0.42, 0.6)]
