"""The 3D view: the cloud, the marks on it, and the camera."""

from typing import NamedTuple

import numpy as np
import viser

from bound3d_ray.annotation.display import Cut, Display, pick
from bound3d_ray.annotation.session import Advice
from bound3d_ray.arrays import Bytes, Floats, Ints
from bound3d_ray.render.sight import YAWS, looking

_FIELD_OF_VIEW = 0.8  # radians
_MARK_SIZE = 0.06  # a radius, in metres
_CLOSE_UP = 3.2  # metres


class Drawn(NamedTuple):
    """What is on the screen, and so what a click is aimed at."""

    display: Display
    rows: Ints
    points: Floats
    clicks: Ints
    radius: float

    def point_on(self, origin: Floats, direction: Floats) -> int | None:
        hit = pick(self.points, origin, direction, self.radius)
        return None if hit is None else int(self.rows[hit])

    def click_on(self, origin: Floats, direction: Floats) -> int | None:
        places = self.display.live.graph.points[self.clicks]
        hit = pick(places, origin, direction, 1.5 * _MARK_SIZE)
        return None if hit is None else int(self.clicks[hit])


class Stage:
    def __init__(self, server: viser.ViserServer) -> None:
        self._server, self._scene = server, server.scene
        self.drawn: Drawn | None = None
        self.camera: Floats = np.zeros(3)
        self._cloud: viser.PointCloudHandle | None = None
        self._notes: list[viser.LabelHandle] = []
        server.initial_camera.fov = _FIELD_OF_VIEW

    def clear(self) -> None:
        self.drawn, self._cloud, self._notes = None, None, []
        self._scene.remove_by_name("/scene")

    def draw(self, display: Display, cut: Cut, colouring: str, size: float, classes: Bytes) -> None:
        points, (clicks, labels, _) = display.live.graph.points, display.live.placed
        rows = display.rows[display.visible(display.rows, cut, self.camera)]
        colours, before = display.colours(rows, colouring, classes), self.drawn
        radius = size * display.point_size
        if (
            before
            and self._cloud
            and before.display is display
            and np.array_equal(before.rows, rows)
        ):
            self._cloud.colors, self._cloud.point_size, places = colours, radius, before.points
        else:
            places = points.take(rows, 0)
            self._cloud = self._dots("cloud", places, colours, radius)
        shown = display.visible(clicks, cut, self.camera)
        marks = points[clicks[shown]]
        # Drawn a little toward the camera, or their surface would cover them.
        toward = (self.camera - marks) / np.linalg.norm(self.camera - marks, axis=1, keepdims=True)
        self._dots(
            "rims", marks + (lift := 2 * radius + 0.05) * toward, np.zeros(3, np.uint8), _MARK_SIZE
        )
        self._dots(
            "clicks", marks + (lift + 0.01) * toward, classes[labels[shown]], 0.65 * _MARK_SIZE
        )
        self.drawn = Drawn(display, rows, places, clicks[shown], radius)

    def _dots(
        self, name: str, places: Floats, colours: Bytes, size: float
    ) -> viser.PointCloudHandle:
        return self._scene.add_point_cloud(
            f"/scene/{name}",
            places,
            colours,
            point_size=size,
            point_shape="circle",
            point_shading="flat",
            precision="float32",
        )

    def annotate(self, display: Display, advice: Advice | None, target: int | None) -> None:
        texts = {}
        if advice:
            texts = {int(p): str(n) for n, p in enumerate(advice.suggestions.points, 1)}
            texts |= {point: f"{likelier}?" for point, likelier in advice.doubts.items()}
        texts |= {} if target is None else {target: "here"}
        for note in self._notes:
            note.remove()
        self._notes = [
            self._scene.add_label(
                f"/scene/note{point}",
                f" {text} ",
                position=display.live.graph.points[point],
                anchor="center-center",
            )
            for point, text in texts.items()
        ]

    def overlook(self, display: Display) -> None:
        centre, reach = (display.low + display.high) / 2, np.linalg.norm(display.high - display.low)
        self._look(centre - looking(YAWS[0]) * 0.5 * reach / np.tan(_FIELD_OF_VIEW / 2), centre)

    def approach(self, display: Display, point: int) -> None:
        """From the side that the surface faces, and a little from above."""
        place = display.live.graph.points[point]
        away = display.normal_at(point) - 0.6 * looking(YAWS[0]) * [0.5, 0.5, 1]
        self._look(place + _CLOSE_UP * away / np.linalg.norm(away), place)

    def _look(self, position: Floats, at: Floats) -> None:
        self.camera, start = position, self._server.initial_camera
        start.position, start.look_at = position, at
        for client in self._server.get_clients().values():
            with client.atomic():
                client.camera.position, client.camera.look_at = position, at
