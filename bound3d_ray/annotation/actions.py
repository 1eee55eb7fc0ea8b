"""What the viewer's keys and controls do. Each returns what to tell the user, if anything."""

import numpy as np

from bound3d_ray.annotation.advisor import Advice
from bound3d_ray.annotation.aim import Drawn
from bound3d_ray.annotation.display import Display
from bound3d_ray.annotation.live_scene import LiveScene
from bound3d_ray.annotation.panel import Panel
from bound3d_ray.annotation.session import Session
from bound3d_ray.annotation.stage import Stage
from bound3d_ray.arrays import Floats
from bound3d_ray.errors import InputError


class Actions:
    def __init__(self, session: Session, panel: Panel, stage: Stage) -> None:
        self._session, self._panel, self._stage = session, panel, stage
        self._display: Display | None = None
        self.advice: Advice | None = None  # until the clicks change
        self.target: int | None = None  # the point that the camera was last taken to

    def display(self) -> Display | None:
        live, display = self._session.live, self._display
        if not (live and display and display.graph is live.graph):
            self._stage.clear()
            self._display, self.advice, self.target = Display(live) if live else None, None, None
            if self._display and not (display and display.live is live):
                self._stage.overlook(self._display)
        return self._display

    def advise(self) -> Advice | None:
        if display := self.display():
            self.advice = self.advice or self._session.advisor.advice(display.live)
        return self.advice

    # Scenes.

    def open(self, scene: str) -> str:
        self._stage.clear()
        self._session.scene, self._session.live = scene, None
        self._panel.show(f"Opening {scene} …")
        self._session.open(scene)
        if self._session.live and self._session.live.corrects:
            return "The model has labelled this scene. Click what is wrong or has no label."
        return "Choose a class and click once on each object. Numbers mark the best places."

    def find(self, text: str) -> str:
        found = [name for name in self._session.scenes if text.casefold() in name.casefold()]
        if not found:
            raise InputError(f"No scene has {text!r} in its name")
        return self.open(min(found, key=len))

    def move(self, way: str) -> str:
        if way == "Unfinished":
            scene = self._session.next_unfinished()
            return self.open(scene) if scene else "Every scene is done."
        scenes = self._session.scenes
        at = scenes.index(self._session.scene) + (1 if way == "Next" else -1)
        return (
            self.open(scenes[at]) if 0 <= at < len(scenes) else f"There is no {way.lower()} scene."
        )

    def mark_done(self, is_done: bool | None = None) -> str:
        session = self._session
        is_done = session.scene not in session.progress.done if is_done is None else is_done
        session.mark_done(is_done)
        return "Marked as done. U opens the next unfinished scene." if is_done else "Not done."

    def start_from_model(self, is_wanted: bool) -> None:
        if live := self._session.live:
            live.starts_from_model, self.advice = is_wanted, None
            live.relabel(live.given)

    # Clicks.

    def click(
        self, drawn: Drawn, ray: tuple[Floats, Floats], key: str | None, name: str | None
    ) -> str | None:
        live, point = drawn.display.live, drawn.mark_on(*ray)
        point = drawn.click_on(*ray) if point is None else point
        point = drawn.point_on(*ray) if point is None else point
        is_click = point is not None and point in live.placed.points
        if point is None or (key == "shift" and not is_click):
            return f"There is no {'click' if key == 'shift' else 'point'} there."
        if key == "alt":
            if found := live.class_at(point):
                self._panel.choose(self._session.named(found))
            return None
        if is_click:
            return self._edit(live, point, key == "shift", name)
        self.advice = self.target = None
        before = np.count_nonzero(live.labels.label >= 0)
        self._session.click(live, point, _needed(name))
        gained = np.count_nonzero(live.labels.label >= 0) - before
        more = "more" if gained >= 0 else "fewer"
        return f"Saved a click on {name}: {abs(gained):,} {more} points are labelled."

    def edit(self, point: int | None, deletes: bool, name: str | None) -> str:
        if not (live := self._session.live) or point is None or point not in live.placed.points:
            raise InputError("Choose a click first, under Go to click")
        return self._edit(live, point, deletes, name)

    def _edit(self, live: LiveScene, point: int, deletes: bool, name: str | None) -> str:
        before, self.advice = self._session.named(live.given_at(point).label), None
        if deletes:
            self.target = None
            return f"Removed a click on {self._session.remove(live, point).label}."
        if name == before:
            return f"That is already a click on {name}, so nothing has changed."
        self._session.change(live, point, _needed(name))
        return f"Changed a click from {before} to {name}."

    def rename(self, old: str | None, new: str) -> str:
        count, self.advice = self._session.rename(_needed(old), new), None
        self._panel.choose(new := self._session.named(new))
        return f"Renamed {old} to {new} in {count:,} click(s)."

    def step(self, way: str) -> str:
        self.advice = None
        if way == "Undo":
            return f"Took back {self._session.undo().what}."
        return f"Redid {self._session.redo().what}."

    # The camera.

    def overlook(self) -> None:
        self.target = None
        if display := self.display():
            self._stage.overlook(display)

    def approach(self, point: int | None) -> None:
        if point is not None and (display := self.display()):
            self._stage.approach(display, point)
            self.target = point

    def tour(self, kind: str) -> str | None:
        tours = {"Suggestion": self._suggest, "Doubtful click": self._doubt}
        return tours.get(kind, self._suggest_anywhere)()

    def _suggest(self) -> str | None:
        if not (advice := self.advise()):
            return None
        if not (points := advice.suggestions.points.tolist()):
            return "There is nothing left to suggest here."
        at = (points.index(self.target) + 1) % len(points) if self.target in points else 0
        self.approach(points[at])
        return f"Suggestion {at + 1}: about {advice.suggestions.gain[at]:,.0f} points to gain."

    def _suggest_anywhere(self) -> str:
        rank, place = next(self._session.advisor.ranking)
        if (point := self._session.go_to(place)) is None:
            return f"Place {rank:,} is no longer on the scan; run `label` again."
        self.approach(point)
        return f"Place {rank:,} of {self._session.advisor.places:,} in the collection."

    def _doubt(self) -> str:
        self.advise()
        if not (doubt := self._session.advisor.next_doubt()):
            return "No click looks wrong."
        place, likelier = doubt
        self.approach(self._session.go_to(place))
        return f"This click in {place.scene} is {place.mark.name}, but looks like {likelier}."


def _needed(name: str | None) -> str:
    if name is None:
        raise InputError("Name a class first, under New class")
    return name
