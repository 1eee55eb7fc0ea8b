"""Joins the page to the session. Events wait in a queue, and one thread does them in order."""

import queue
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import viser

from bound3d_ray.annotation.display import Display
from bound3d_ray.annotation.panel import Panel, put
from bound3d_ray.annotation.session import Advice, Session
from bound3d_ray.annotation.stage import Drawn, Stage
from bound3d_ray.errors import InputError
from bound3d_ray.render.palette import class_palette

_REST = 0.12  # seconds without an event, after which the view and the advice catch up

Action = Callable[[], str | None]  # it may return a message


class Viewer:
    def __init__(self, server: viser.ViserServer, session: Session, takes_classes: bool) -> None:
        self._server, self._session, self._stage = server, session, Stage(server)
        self._panel = Panel(server.gui, session, takes_classes)
        self._events = queue.SimpleQueue[Action | None]()
        self._display: Display | None = None
        self._advice: Advice | None = None
        self._target: int | None = None  # the point that the camera was last taken to
        self._message, self._is_error, self._is_behind = "", False, False
        self._bind()
        self._do(partial(self._open, session.scene))

    def run(self) -> None:
        """Until `stop`."""
        while True:
            try:
                action = self._events.get(timeout=_REST)
            except queue.Empty:
                if self._is_behind:
                    self._catch_up()
                continue
            if action is None:
                return
            self._do(action)

    def stop(self) -> None:
        self._events.put(None)

    def _bind(self) -> None:
        panel, gui = self._panel, self._server.gui

        def on(register: Callable[..., object], act: Callable[[Any], Action | None]) -> None:
            # viser runs coroutines in the order of their events, but functions in a pool.
            async def heard(event: Any) -> None:
                if event.client is not None and (action := act(event)):
                    self._events.put(action)

            register(heard)

        def key(name: str, hotkey: Any, act: Callable[[Any], Action | None]) -> None:
            on(gui.add_command(name, hotkey=hotkey).on_trigger, act)

        for modifier in (None, "shift", "alt"):
            on(self._server.scene.on_click(modifier=modifier), self._aimed)
        on(panel.scene.on_update, lambda _: partial(self._open, panel.scene.value))
        on(panel.search.on_submit, lambda _: partial(self._find, panel.wanted.value))
        on(panel.moves.on_click, lambda _: partial(self._move, panel.moves.value))
        on(panel.naming.on_submit, lambda _: self._name_class())
        on(panel.undo.on_click, lambda _: self._undo)
        on(panel.suggestion.on_click, lambda _: self._suggest)
        on(panel.best.on_click, lambda _: self._suggest_anywhere)
        on(panel.overview.on_click, lambda _: self._overlook)
        for control in (panel.chosen, panel.colouring, panel.ceiling, panel.walls, panel.hints):
            on(control.on_update, lambda _: lambda: None)
        for slider in (panel.height, panel.size):
            on(slider.on_update, lambda _: self._fall_behind())
        key("Undo", "Z", lambda _: self._undo)
        key("Next suggestion", "G", lambda _: self._suggest)
        key("Next scene", "N", lambda _: partial(self._move, "Next"))
        key("Previous scene", "P", lambda _: partial(self._move, "Previous"))
        key("Hide or show the ceiling", "C", lambda _: self._toggle_ceiling)
        for number in range(1, 10):
            key(f"Class {number}", str(number), partial(self._choose, number - 1))

        @self._server.on_client_connect
        async def follow(client: viser.ClientHandle) -> None:
            on(client.camera.on_update, self._moved)

    # These run as an event arrives, so that a click has the class and the view of its moment.

    def _aimed(self, event: viser.SceneClickEvent) -> Action | None:
        drawn = self._stage.drawn
        return drawn and partial(self._click, drawn, event, self._panel.chosen_class())

    def _choose(self, number: int, _: object = None) -> Action:
        if number < len(self._session.classes):
            self._panel.chosen.options = self._session.classes
            put(self._panel.chosen, self._session.classes[number])
        return lambda: None

    def _name_class(self) -> Action | None:
        name = self._panel.name.value.strip()
        put(self._panel.name, "")
        return self._choose(self._session.class_number(name)) if name else None

    def _moved(self, camera: viser.CameraHandle) -> None:
        if not np.allclose(camera.position, self._stage.camera, atol=0.01):
            self._stage.camera = np.array(camera.position)
            self._fall_behind()

    def _fall_behind(self) -> None:
        self._is_behind = True

    # The rest runs from the queue.

    def _do(self, action: Action) -> None:
        try:
            if message := action():
                self._message, self._is_error = message, False
        except InputError as error:
            self._message, self._is_error = str(error), True
        self._draw()
        self._is_behind = True

    def _draw(self) -> None:
        panel = self._panel
        if display := self._displayed():
            colours = class_palette(map(self._session.class_number, display.live.placed.classes))
            cut = panel.cut(self._target)
            self._stage.draw(display, cut, panel.colouring.value, panel.size.value, colours)
        panel.show(self._message, self._advice, self._is_error)
        self._server.flush()

    def _displayed(self) -> Display | None:
        live, display = self._session.live, self._display
        if not (live and display and display.graph is live.graph):
            self._stage.clear()
            self._display, self._advice, self._target = Display(live) if live else None, None, None
            if self._display and not (display and display.live is live):
                self._stage.overlook(self._display)
        return self._display

    def _catch_up(self) -> None:
        self._is_behind = False
        if display := self._display:
            self._advice = self._advice or self._session.advice(display.live)
            shown = self._advice if self._panel.hints.value else None
            self._stage.annotate(display, shown, self._target)
        self._draw()

    def _open(self, scene: str) -> str:
        self._stage.clear()
        self._session.scene, self._session.live = scene, None
        self._panel.show(f"Opening {scene} …")
        self._session.open(scene)
        return "Choose a class and click once on each object. Numbers mark the best places."

    def _find(self, text: str) -> str:
        found = [name for name in self._session.scenes if text.casefold() in name.casefold()]
        if not found:
            raise InputError(f"No scene has {text!r} in its name")
        return self._open(min(found, key=len))

    def _move(self, way: str) -> str:
        scenes = self._session.scenes
        at = scenes.index(self._session.scene) + (1 if way == "Next" else -1)
        return (
            self._open(scenes[at]) if 0 <= at < len(scenes) else f"There is no {way.lower()} scene."
        )

    def _click(self, drawn: Drawn, event: viser.SceneClickEvent, name: str | None) -> str | None:
        live, ray = drawn.display.live, (np.array(event.ray_origin), np.array(event.ray_direction))
        point = drawn.click_on(*ray) if event.modifier == "shift" else drawn.point_on(*ray)
        if point is None:
            return f"There is no {'click' if event.modifier == 'shift' else 'point'} there."
        if event.modifier == "alt":
            if (label := live.labels.label[point]) >= 0:
                self._choose(self._session.class_number(live.placed.classes[label]))
            return None
        self._advice = self._target = None
        if event.modifier == "shift":
            return f"Removed a click on {self._session.remove(live, point).label}."
        if name is None:
            raise InputError("Name a class first, under New class")
        before = np.count_nonzero(live.labels.label >= 0)
        self._session.click(live, point, name)
        gained = np.count_nonzero(live.labels.label >= 0) - before
        more = "more" if gained >= 0 else "fewer"
        return f"Saved a click on {name}: {abs(gained):,} {more} points are labelled."

    def _undo(self) -> str:
        self._advice = None
        self._session.undo()
        return "Took the last change back."

    def _toggle_ceiling(self) -> None:
        put(self._panel.ceiling, not self._panel.ceiling.value)

    def _overlook(self) -> None:
        self._target = None
        if self._display:
            self._stage.overlook(self._display)

    def _suggest(self) -> str | None:
        if not (display := self._display):
            return None
        self._advice = self._advice or self._session.advice(display.live)
        points = self._advice.suggestions.points.tolist()
        if not points:
            return "There is nothing left to suggest here."
        at = (points.index(self._target) + 1) % len(points) if self._target in points else 0
        self._approach(points[at])
        return (
            f"Suggestion {at + 1}: about {self._advice.suggestions.gain[at]:,.0f} points to gain."
        )

    def _suggest_anywhere(self) -> str:
        rank, point = self._session.next_in_collection()
        if point is None:
            return f"Place {rank:,} is no longer on the scan; run `label` again."
        self._approach(point)
        return f"Place {rank:,} of {self._session.places:,} in the collection."

    def _approach(self, point: int) -> None:
        if display := self._displayed():
            self._stage.approach(display, point)
            self._target = point
