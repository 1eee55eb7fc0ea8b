"""The 3D view: the cloud, the marks on it, and the camera."""

from itertools import compress

import numpy as np
import viser
from viser.transforms import SO3

from bound3d_ray.annotation.advisor import Advice
from bound3d_ray.annotation.aim import DOT_SIZE, Camera, Drawn, lift
from bound3d_ray.annotation.display import Cut, Display
from bound3d_ray.arrays import Bytes, Floats
from bound3d_ray.render.sight import YAWS, looking

_FIELD_OF_VIEW = 0.8  # radians
_CLOSE_UP = 3.2  # metres


class Stage:
    def __init__(self, server: viser.ViserServer) -> None:
        self._server, self._scene = server, server.scene
        self.drawn: Drawn | None = None
        self.camera = Camera(np.zeros(3), np.eye(3), 1.0, 800)
        self._marks: dict[int, str] = {}
        self._cloud: viser.PointCloudHandle | None = None
        self._notes: list[viser.LabelHandle] = []
        server.initial_camera.fov = _FIELD_OF_VIEW

    def clear(self) -> None:
        self.drawn, self._cloud, self._notes, self._marks = None, None, [], {}
        self._scene.remove_by_name("/scene")

    def follow(self, camera: viser.CameraHandle) -> bool:
        """Says whether the camera has moved."""
        has_moved = not np.allclose(camera.position, self.camera.position, atol=0.01)
        axes, focal = SO3(np.array(camera.wxyz)).as_matrix(), 0.5 / np.tan(camera.fov / 2)
        position = np.array(camera.position) if has_moved else self.camera.position
        self.camera = Camera(position, axes, focal, camera.image_height)
        return has_moved

    def draw(self, display: Display, cut: Cut, colouring: str, size: float, classes: Bytes) -> None:
        points, (clicks, labels, _) = display.live.graph.points, display.live.placed
        eye = self.camera.position
        rows = display.rows[display.visible(display.rows, cut, eye)]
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
        shown = display.visible(clicks, cut, eye)
        dots = points[clicks[shown]]
        toward = (eye - dots) / np.linalg.norm(eye - dots, axis=1, keepdims=True)
        dots = dots + lift(radius) * toward
        self._dots("rims", dots, np.zeros(3, np.uint8), DOT_SIZE)
        self._dots("clicks", dots + 0.01 * toward, classes[labels[shown]], 0.65 * DOT_SIZE)
        self.drawn = Drawn(display, cut, self.camera, rows, places, radius, self._marks)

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

    def annotate(self, display: Display, advice: Advice | None, cut: Cut) -> None:
        """A mark is hidden with its point."""
        texts = {}
        if advice:
            texts = {int(p): str(n) for n, p in enumerate(advice.suggestions.points, 1)}
            texts |= {point: f"{likelier}?" for point, likelier in advice.doubts.items()}
        shown = display.visible(np.array([*texts], int), cut, self.camera.position)
        texts = dict(compress(texts.items(), shown))
        if cut.target is not None:
            texts.setdefault(cut.target, "here")
        if texts == self._marks:
            return
        self._marks = texts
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
        self.camera, start = self.camera._replace(position=position), self._server.initial_camera
        start.position, start.look_at = position, at
        for client in self._server.get_clients().values():
            with client.atomic():
                client.camera.position, client.camera.look_at = position, at
