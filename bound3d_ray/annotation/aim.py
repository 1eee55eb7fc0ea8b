"""What is on the screen, and so what a click or the pointer is aimed at."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bound3d_ray.annotation.display import Cut, Display, pick
from bound3d_ray.arrays import Floats, Ints

DOT_SIZE = 0.06  # of a click's dot, in metres
_HALF_LINE, _HALF_LETTER = 11, 4.5  # of a mark's text, in pixels


class Camera(NamedTuple):
    position: Floats
    axes: Floats  # columns: right, down and ahead
    focal: float  # in heights of the picture
    height: int  # of the picture, in pixels

    def ray(self, x: float, y: float) -> Floats:
        """From the picture's middle, in its heights."""
        return self.axes @ [x, y, self.focal]

    def pixels(self, directions: Floats) -> Floats:
        seen = directions @ self.axes
        return seen[..., :2] / seen[..., 2:].clip(1e-6) * (self.focal * self.height)


class Drawn(NamedTuple):
    display: Display
    cut: Cut
    camera: Camera
    rows: Ints
    points: Floats
    radius: float
    marks: Mapping[int, str]  # the texts at points

    def point_on(self, origin: Floats, direction: Floats) -> int | None:
        hit = pick(self.points, origin, direction, self.radius)
        return None if hit is None else int(self.rows[hit])

    def click_on(self, origin: Floats, direction: Floats) -> int | None:
        """Among today's clicks, so that it finds one that is saved but not yet drawn."""
        live = self.display.live
        clicks = live.placed.points[self.display.visible(live.placed.points, self.cut, origin)]
        hit = pick(live.graph.points[clicks], origin, direction, max(DOT_SIZE, self.radius))
        if hit is None:
            return None
        if (surface := self.point_on(origin, direction)) is not None:
            near, far = np.linalg.norm(live.graph.points[[surface, clicks[hit]]] - origin, axis=1)
            if far - near > lift(self.radius) + 2 * (DOT_SIZE + self.radius):
                return None  # something covers the dot
        return int(clicks[hit])

    def mark_on(self, origin: Floats, direction: Floats) -> int | None:
        """A mark's text shows through all that lies before it."""
        points, aimed = self.display.live.graph.points, self.camera.pixels(direction)
        for point, text in self.marks.items():
            across, down = np.abs(self.camera.pixels(points[point] - origin) - aimed)
            if down < _HALF_LINE and across < _HALF_LETTER * (len(text) + 2):
                return point
        return None


def lift(radius: float) -> float:
    """How far toward the camera a dot is drawn, or its surface would cover it."""
    return 2 * radius + 0.05
