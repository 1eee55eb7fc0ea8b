"""What the viewer does, without its page: scenes, classes, clicks and progress."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from bound3d_ray.annotation.advisor import Advisor
from bound3d_ray.annotation.click_book import ClickBook
from bound3d_ray.annotation.history import Change
from bound3d_ray.annotation.live_scene import LiveScene
from bound3d_ray.arrays import Bytes
from bound3d_ray.clicks.kinds import GivenClicks
from bound3d_ray.clicks.progress import (
    in_class_order,
    read_annotation_progress,
    updated_progress,
)
from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_table import Click
from bound3d_ray.render.palette import palette_of
from bound3d_ray.report.tables import Place
from bound3d_ray.scene import NONE, class_key, with_none

Opener = Callable[[str, GivenClicks], LiveScene]


class Session:
    def __init__(
        self,
        scenes: list[str],
        book: ClickBook,
        opener: Opener,
        advisor: Advisor,
        listed: list[str] | None,
        usual: list[str],
    ) -> None:
        """Without `listed` classes, the `usual` ones come first in a new collection."""
        self.scenes, self.book, self.advisor, self._opener = scenes, book, advisor, opener
        self.is_listed, (self.click_counts, clicked) = listed is not None, book.survey()
        self.progress = read_annotation_progress(book.root)
        self.classes = listed or in_class_order(self.progress.classes or usual, clicked - {NONE})
        self.scene = self.progress.scene if self.progress.scene in scenes else scenes[0]
        self.live: LiveScene | None = None  # None where the scene cannot be opened
        self.known_coverage: Mapping[str, float] = {}  # from `label`, for scenes not yet opened

    def open(self, scene: str) -> None:
        self.scene, self.live = scene, None
        self.live = self._opener(scene, self.book.clicks(scene))
        self._remember()

    def choices(self) -> list[str]:
        """The classes, and `none`."""
        return with_none(self.classes)

    def named(self, name: str) -> str:
        """As the choices spell it, which a new name joins."""
        for choice in self.choices():
            if class_key(choice) == class_key(name):
                return choice
        self.classes = [*self.classes, class_key(name)]
        self._remember()
        return class_key(name)

    def palette(self, names: list[str]) -> Bytes:
        return palette_of(map(self.named, names), self.classes)

    def click(self, live: LiveScene, point: int, name: str) -> None:
        """Saved before it is spread, so that a crash loses nothing."""
        self.book.add({live.name: [live.click_at(point, name)]}, live.corrects)
        self._spread(live)

    def change(self, live: LiveScene, point: int, name: str) -> None:
        self.book.change(live.name, live.given_at(point), name)
        self._spread(live)

    def remove(self, live: LiveScene, point: int) -> Click:
        self.book.remove(live.name, click := live.given_at(point))
        self._spread(live)
        return click

    def rename(self, old: str, new: str) -> int:
        """A new name takes the old one's key and colour. A merged class keeps its place, empty."""
        new = class_key(new)
        count, is_new = self.book.rename(old, new), new not in map(class_key, self.choices())
        if is_new and not self.is_listed:
            self.classes = [new if name == old else name for name in self.classes]
            with updated_progress(self.book.root) as progress:
                progress.classes = [
                    new if name == class_key(old) else name for name in progress.classes
                ]
        self.advisor.rename(class_key(old), new)
        if self.live:
            self._spread(self.live)
        return count

    def undo(self) -> Change:
        return self._show(
            self.book.undo(), "There is nothing to undo; shift-click removes any click"
        )

    def redo(self) -> Change:
        return self._show(self.book.redo(), "There is nothing to redo")

    def mark_done(self, is_done: bool) -> None:
        with updated_progress(self.book.root) as self.progress:
            others = set(self.progress.done) - {self.scene}
            self.progress.done = sorted(others.union([self.scene] * is_done))

    def next_unfinished(self) -> str | None:
        self.progress, at = read_annotation_progress(self.book.root), self.scenes.index(self.scene)
        done, onward = set(self.progress.done), self.scenes[at + 1 :] + self.scenes[: at + 1]
        return next((scene for scene in onward if scene not in done), None)

    def go_to(self, place: Place) -> int | None:
        """Opens its scene, and returns its point if that is still there."""
        if place.scene != self.scene or not self.live:
            self.open(place.scene)
        assert self.live
        return self.live.point_at(place.mark.position)

    def _show(self, change: Change | None, lacking: str) -> Change:
        if not change:
            raise InputError(lacking)
        if self.live and change.scene in ("", self.scene):
            self._spread(self.live)
        else:
            self.open(change.scene or self.scene)
        return change

    def _spread(self, live: LiveScene) -> None:
        live.relabel(self.book.clicks(live.name))
        self._remember()

    def _remember(self) -> None:
        """Another process's new classes keep their places. Read-only clicks can still be seen."""
        if self.live:
            self.click_counts[self.scene] = len(self.live.given.clicks)
        with suppress(InputError), updated_progress(self.book.root) as progress:
            ours = [class_key(name) for name in self.classes]
            progress.classes = ours if self.is_listed else [*dict.fromkeys(progress.classes + ours)]
            self.classes, progress.scene = (
                self.classes if self.is_listed else progress.classes,
                self.scene,
            )
            if self.live:
                progress.coverage[self.scene] = round(self.live.coverage(), 1)
            self.progress = progress
