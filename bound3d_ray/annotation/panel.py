"""The controls beside the 3D view."""

from typing import Any

import viser

from bound3d_ray.annotation.advisor import Advice
from bound3d_ray.annotation.display import COLOURINGS, Cut
from bound3d_ray.annotation.session import Session
from bound3d_ray.render.palette import css
from bound3d_ray.report.markup import render
from bound3d_ray.scene import UNLABELLED

EVERYTHING, CHOSEN_CLASS, NO_LABEL = SHOWN = "Everything", "The chosen class", "Unlabelled points"
_LISTED = 200  # scenes around the open one, or clicks; a longer list stalls the page
_NO_CLASS, _NO_CLICK = "(add a class)", "(choose a click)"


def put(control: Any, value: object) -> None:
    """viser's types hide this setter from mypy."""
    control.value = value


class Panel:
    def __init__(self, gui: viser.GuiApi, session: Session) -> None:
        self._session, self._scenes, self._clicks = session, dict[str, str](), dict[str, int]()
        gui.configure_theme(
            control_layout="fixed", control_width="large", show_logo=False, show_share_button=False
        )
        gui.set_panel_label("Bound3D")
        self.scene = gui.add_dropdown("Scene", session.scenes[:1])
        with (search := gui.add_form(None, visible=len(session.scenes) > _LISTED)):
            self.search, self.wanted = search, gui.add_text("Find a scene", "")
        self.moves = gui.add_button_group("Go to", ("Previous", "Next", "Unfinished"))
        self.done = gui.add_checkbox("Done", False)
        self.chosen = gui.add_dropdown("Class", self._choices())
        with (naming := gui.add_form(None, visible=not session.is_listed)):
            self.naming, self.name = naming, gui.add_text("New class", "", hint="Then press Enter")
        self._status = gui.add_html("")
        self.history = gui.add_button_group("Changes", ("Undo", "Redo"))
        tours = ["Suggestion", "Doubtful click", *["Best overall"] * bool(session.advisor.places)]
        self.tours = gui.add_button_group("Next", tours)
        with gui.add_folder("Clicks"):
            self.click = gui.add_dropdown("Go to click", [_NO_CLICK])
            self.edits = gui.add_button_group("That click", ("Give it the class", "Delete"))
            with (renaming := gui.add_form(None)):
                hint = "In all click files. A name that exists merges the two. Then press Enter"
                self.renaming, self.new_name = (
                    renaming,
                    gui.add_text("Rename class to", "", hint=hint),
                )
            self.from_model = gui.add_checkbox("Correct the model", True, visible=False)
        with gui.add_folder("View"):
            self.shown = gui.add_dropdown("Show", SHOWN)
            self.colouring = gui.add_dropdown("Colour by", COLOURINGS)
            self.ceiling = gui.add_checkbox("Hide ceiling", True)
            self.walls = gui.add_checkbox("Hide near walls", True)
            self.hints = gui.add_checkbox("Suggestions", True)
            self.height = gui.add_slider("Cut at height", 0.05, 1.0, 0.01, 1.0)
            self.size = gui.add_slider("Point size", 0.3, 3.0, 0.1, 1.0)
            self.overview = gui.add_button("Whole scene", icon=viser.Icon.HOME)

    def cut(self, target: int | None) -> Cut:
        live, only = self._session.live, UNLABELLED if self.shown.value == NO_LABEL else None
        if live and self.shown.value == CHOSEN_CLASS:
            names = [*map(self._session.named, live.placed.classes), self.chosen.value]
            only = names.index(self.chosen.value)
        return Cut(self.ceiling.value, self.walls.value, self.height.value, target, only)

    def choose(self, name: str) -> None:
        self.chosen.options = self._choices()
        put(self.chosen, name)

    def chosen_class(self) -> str | None:
        return self.chosen.value if self.chosen.value != _NO_CLASS else None

    def chosen_scene(self) -> str:
        return self._scenes.get(self.scene.value, self._session.scene)

    def chosen_click(self) -> int | None:
        return self._clicks.get(self.click.value)

    def show(
        self,
        message: str,
        advice: Advice | None = None,
        is_error: bool = False,
        target: int | None = None,
    ) -> None:
        session, live, choices = self._session, self._session.live, self._session.choices()
        at, done = session.scenes.index(session.scene), set(session.progress.done)
        nearby = session.scenes[max(at - _LISTED // 2, 0) :][:_LISTED]
        self._scenes = {self._entry(scene, scene in done): scene for scene in nearby}
        self.scene.options = list(self._scenes)
        put(self.scene, self._entry(session.scene, session.scene in done))
        put(self.done, session.scene in done)
        self.chosen.options = self._choices()
        self._list_clicks(target)
        self.from_model.visible = bool(live and live.can_choose_start())
        put(self.from_model, bool(live and live.corrects))
        self._status.content = render(
            "annotation/status.html",
            message=message,
            is_error=is_error,
            place=(at + 1, len(session.scenes), len(done.intersection(session.scenes))),
            file=session.book.path(session.scene),
            live=live,
            advice=advice,
            classes=dict(zip(choices, map(css, session.palette(choices)), strict=False)),
            numbered=len(session.classes),
            chosen=self.chosen_class(),
        )

    def _choices(self) -> list[str]:
        return [_NO_CLASS] * (not self._session.classes) + self._session.choices()

    def _entry(self, scene: str, is_done: bool) -> str:
        session = self._session
        coverage = session.progress.coverage.get(scene, session.known_coverage.get(scene))
        labelled = "" if coverage is None else f", {coverage:.0f}%"
        return f"{'✓ ' * is_done}{scene} · {session.click_counts.get(scene, 0)} clicks{labelled}"

    def _list_clicks(self, target: int | None) -> None:
        entries = {}
        if live := self._session.live:
            points = live.placed.points.tolist()
            first = max(points.index(target) - _LISTED // 2, 0) if target in points else 0
            for point in points[first:][:_LISTED]:
                place = ", ".join(f"{value:.2f}" for value in live.cloud.coord[point])
                entries[f"{live.class_at(point)} at {place}"] = point
        self._clicks = entries
        self.click.options = [_NO_CLICK, *sorted(self._clicks)]
        put(
            self.click,
            next((text for text, point in self._clicks.items() if point == target), _NO_CLICK),
        )
