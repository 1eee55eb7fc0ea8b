"""Joins the page to the actions. Events wait in a queue, and one thread does them in order."""

import queue
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import viser

from bound3d_ray.annotation.actions import Actions
from bound3d_ray.annotation.panel import SHOWN, Panel, put
from bound3d_ray.annotation.session import Session
from bound3d_ray.annotation.stage import Stage
from bound3d_ray.errors import InputError
from bound3d_ray.scene import NONE

_REST = 0.12  # seconds without an event, after which the view and the advice catch up
_NEXT_DIGIT = 1.0  # seconds within which a digit continues the number before it

Action = Callable[[], str | None]  # it may return a message
Reaction = Callable[[Any], Action | None]  # it runs as its event arrives


class Viewer:
    def __init__(self, server: viser.ViserServer, session: Session) -> None:
        self._server, self._session, self._stage = server, session, Stage(server)
        self._panel = Panel(server.gui, session)
        self._actions = Actions(session, self._panel, self._stage)
        self._events = queue.SimpleQueue[Action | None]()
        self._message, self._is_error, self._is_behind = "", False, False
        self._typed = 0, 0.0  # a class's number, and when
        self._bind_controls()
        self._bind_keys()
        self._do(partial(self._actions.open, session.scene))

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

    def under_pointer(self, query: dict[str, str]) -> str:
        camera, drawn = self._stage.camera, self._stage.drawn
        ray = camera.position, camera.ray(float(query["x"]), float(query["y"]))
        if not drawn or (point := drawn.point_on(*ray)) is None:
            return ""
        live = drawn.display.live
        name = live.class_at(point)
        return f"{name}, {live.labels.confidence[point]:.0%} sure" if name else "no label"

    def _on(self, register: Callable[..., object], react: Reaction) -> None:
        # viser runs coroutines in the order of their events, but functions in a pool.
        async def heard(event: Any) -> None:
            if event.client is not None and (action := react(event)):
                self._events.put(action)

        register(heard)

    def _bind_controls(self) -> None:
        panel, actions, on = self._panel, self._actions, self._on
        for modifier in (None, "shift", "alt"):
            on(self._server.scene.on_click(modifier=modifier), self._aimed)
        on(panel.scene.on_update, lambda _: partial(actions.open, panel.chosen_scene()))
        on(panel.search.on_submit, lambda _: partial(actions.find, panel.wanted.value))
        on(panel.moves.on_click, lambda _: partial(actions.move, panel.moves.value))
        on(panel.done.on_update, lambda _: partial(actions.mark_done, panel.done.value))
        on(panel.naming.on_submit, lambda _: self._choose(_taken(panel.name)))
        on(panel.renaming.on_submit, self._renamed)
        on(panel.history.on_click, lambda _: partial(actions.step, panel.history.value))
        on(panel.tours.on_click, lambda _: partial(actions.tour, panel.tours.value))
        on(panel.click.on_update, lambda _: partial(actions.approach, panel.chosen_click()))
        on(panel.edits.on_click, self._edited)
        on(panel.from_model.on_update, lambda e: partial(actions.start_from_model, e.target.value))
        on(panel.overview.on_click, lambda _: actions.overlook)
        for control in (
            panel.chosen,
            panel.shown,
            panel.colouring,
            panel.ceiling,
            panel.walls,
            panel.hints,
        ):
            on(control.on_update, lambda _: _redraw)
        for slider in (panel.height, panel.size):
            on(slider.on_update, lambda _: self._fall_behind())

        @self._server.on_client_connect
        async def follow(client: viser.ClientHandle) -> None:
            self._stage.follow(client.camera)
            on(client.camera.on_update, self._moved)

    def _bind_keys(self) -> None:
        panel, actions = self._panel, self._actions

        def key(name: str, hotkey: Any, react: Reaction, modifier: Any = None) -> None:
            command = self._server.gui.add_command(name, hotkey=hotkey, modifier=modifier)
            self._on(command.on_trigger, react)

        def always(action: Callable[..., str | None], *arguments: str) -> Reaction:
            return lambda _: partial(action, *arguments)

        for modifier in (None, "cmd/ctrl"):
            key("Undo", "Z", always(actions.step, "Undo"), modifier)
            key("Redo", "Y", always(actions.step, "Redo"), modifier)
        key("Redo", "Z", always(actions.step, "Redo"), "cmd/ctrl+shift")
        key("Next suggestion", "G", always(actions.tour, "Suggestion"))
        key("Next doubtful click", "F", always(actions.tour, "Doubtful click"))
        for way in ("Next", "Previous", "Unfinished"):
            key(f"{way} scene", way[0], always(actions.move, way))
        key("Mark the scene as done, or not", "M", always(actions.mark_done))
        key("Hide or show the ceiling", "C", lambda _: _cycled(panel.ceiling, (False, True)))
        key("Show one class, or what has none", "I", lambda _: _cycled(panel.shown, SHOWN))
        key("The class none", "X", lambda _: self._choose(NONE))
        for digit in range(10):
            key(f"Class number {digit}", str(digit), partial(self._digit, digit))

    # These run as an event arrives, so that a click has the class and the view of its moment.

    def _aimed(self, event: viser.SceneClickEvent) -> Action | None:
        drawn, self._typed = self._stage.drawn, (0, 0.0)
        ray, name = (
            (np.array(event.ray_origin), np.array(event.ray_direction)),
            self._panel.chosen_class(),
        )
        drawn = drawn and drawn._replace(camera=self._stage.camera)
        return drawn and partial(self._actions.click, drawn, ray, event.modifier, name)

    def _choose(self, name: str) -> Action:
        if name:
            self._panel.choose(self._session.named(name))
        return _redraw

    def _digit(self, digit: int, _: object) -> Action:
        (before, when), classes = self._typed, self._session.classes
        number = 10 * before + digit if time.monotonic() - when < _NEXT_DIGIT else digit
        number = number if number <= len(classes) else digit
        self._typed = number, time.monotonic()
        return self._choose(classes[number - 1] if 0 < number <= len(classes) else "")

    def _renamed(self, _: object) -> Action | None:
        old, new = self._panel.chosen_class(), _taken(self._panel.new_name)
        return partial(self._actions.rename, old, new) if new else None

    def _edited(self, _: object) -> Action:
        panel, deletes = self._panel, self._panel.edits.value == "Delete"
        return partial(self._actions.edit, panel.chosen_click(), deletes, panel.chosen_class())

    def _moved(self, camera: viser.CameraHandle) -> None:
        if self._stage.follow(camera):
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
        panel, actions = self._panel, self._actions
        if display := actions.display():
            colours, cut = (
                self._session.palette(display.live.placed.classes),
                panel.cut(actions.target),
            )
            self._stage.annotate(display, actions.advice if panel.hints.value else None, cut)
            self._stage.draw(display, cut, panel.colouring.value, panel.size.value, colours)
        panel.show(self._message, actions.advice, self._is_error, actions.target)
        self._server.flush()

    def _catch_up(self) -> None:
        self._is_behind = False
        self._actions.advise()
        self._draw()


def _redraw() -> None:
    """Every action is followed by that."""


def _taken(box: viser.GuiTextHandle) -> str:
    text = box.value.strip()
    put(box, "")
    return text


def _cycled(control: Any, values: Sequence[object]) -> Action:
    put(control, values[(values.index(control.value) + 1) % len(values)])
    return _redraw
