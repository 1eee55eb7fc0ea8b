"""The controls beside the 3D view."""

from typing import Any

import viser

from bound3d_ray.annotation.display import COLOURINGS, Cut
from bound3d_ray.annotation.session import Advice, Session
from bound3d_ray.render.palette import class_colour, css
from bound3d_ray.report.markup import render

_LISTED_SCENES = 200  # around the open one; a longer list stalls the page
_NO_CLASS = "(add a class)"


def put(control: Any, value: object) -> None:
    """viser's types hide this setter from mypy."""
    control.value = value


class Panel:
    def __init__(self, gui: viser.GuiApi, session: Session, takes_classes: bool) -> None:
        self._session, many = session, len(session.scenes) > _LISTED_SCENES
        gui.configure_theme(
            control_layout="fixed", control_width="large", show_logo=False, show_share_button=False
        )
        gui.set_panel_label("Bound3D")
        self.scene = gui.add_dropdown("Scene", session.scenes[:1])
        with (search := gui.add_form(None, visible=many)):
            self.search, self.wanted = search, gui.add_text("Find a scene", "")
        self.moves = gui.add_button_group("Go to", ("Previous", "Next"))
        self.chosen = gui.add_dropdown("Class", session.classes or [_NO_CLASS])
        with (naming := gui.add_form(None, visible=takes_classes)):
            self.naming, self.name = naming, gui.add_text("New class", "", hint="Then press Enter")
        self._status = gui.add_html("")
        self.undo = gui.add_button("Undo", icon=viser.Icon.ARROW_BACK_UP)
        self.suggestion = gui.add_button("Next suggestion", icon=viser.Icon.TARGET)
        self.best = gui.add_button(
            "Next best in the collection", icon=viser.Icon.STACK_2, visible=bool(session.places)
        )
        with gui.add_folder("View"):
            self.colouring = gui.add_dropdown("Colour by", COLOURINGS)
            self.ceiling = gui.add_checkbox("Hide ceiling", True)
            self.walls = gui.add_checkbox("Hide near walls", True)
            self.hints = gui.add_checkbox("Suggestions", True)
            self.height = gui.add_slider("Cut at height", 0.05, 1.0, 0.01, 1.0)
            self.size = gui.add_slider("Point size", 0.3, 3.0, 0.1, 1.0)
            self.overview = gui.add_button("Whole scene", icon=viser.Icon.HOME)

    def cut(self, target: int | None) -> Cut:
        return Cut(self.ceiling.value, self.walls.value, self.height.value, target)

    def chosen_class(self) -> str | None:
        return self.chosen.value if self._session.classes else None

    def show(self, message: str, advice: Advice | None = None, is_error: bool = False) -> None:
        session, live = self._session, self._session.live
        at = session.scenes.index(session.scene)
        self.scene.options = session.scenes[max(at - _LISTED_SCENES // 2, 0) :][:_LISTED_SCENES]
        put(self.scene, session.scene)
        self.chosen.options = session.classes or [_NO_CLASS]
        self._status.content = render(
            "annotation/status.html",
            message=message,
            is_error=is_error,
            place=(at + 1, len(session.scenes)),
            file=session.book.path(session.scene),
            live=live,
            coverage=100 * (live.labels.label >= 0).mean() if live else 0,
            advice=advice,
            classes={name: css(class_colour(n)) for n, name in enumerate(session.classes)},
            chosen=self.chosen_class(),
        )
