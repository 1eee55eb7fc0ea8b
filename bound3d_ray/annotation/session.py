"""What the viewer does, without its page: scenes, classes, clicks and advice."""

from collections.abc import Mapping
from itertools import cycle
from typing import NamedTuple

import numpy as np

from bound3d_ray.annotation.click_book import ClickBook
from bound3d_ray.annotation.live_scene import LiveScene
from bound3d_ray.arrays import Bytes
from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_table import Click
from bound3d_ray.formats.scans import Scan
from bound3d_ray.method.collection.class_model import ClassModel
from bound3d_ray.method.review.click_checks import click_traits, likelier_classes
from bound3d_ray.method.review.purity import scene_purity
from bound3d_ray.method.review.suggestions import Suggestions, suggest_clicks
from bound3d_ray.method.unwanted import without_unwanted
from bound3d_ray.pipelines.prediction.predictor import Predictor
from bound3d_ray.report.facts import SceneFacts
from bound3d_ray.report.tables import ranked_suggestions, traits_of
from bound3d_ray.scene import class_key
from bound3d_ray.settings import Settings

_SUGGESTIONS = 5


class Advice(NamedTuple):
    purity: float | None  # estimated, 0 to 1
    suggestions: Suggestions
    doubts: dict[int, str]  # by clicked point: the class that it resembles


class Session:
    def __init__(
        self,
        scans: Mapping[str, Scan],
        book: ClickBook,
        classes: list[str],
        settings: Settings,
        reported: Mapping[str, SceneFacts],
        model: ClassModel | None = None,
        predictor: Predictor | None = None,
    ) -> None:
        """`reported` is what a report found in the collection's last labels, if there is one."""
        self.scenes, self.classes, self.book = list(scans), list(classes), book
        self.scene = self.scenes[0]
        self.live: LiveScene | None = None  # None where the scene cannot be opened
        self._scans, self._settings, self._model = scans, settings, model
        self._predictor = predictor
        ranking = ranked_suggestions({n: facts for n, facts in reported.items() if n in scans})
        self.places, self._ranking = len(ranking), cycle(enumerate(ranking, 1))
        self._clicked: dict[str, tuple[Bytes, list[str]]] = {
            scene: (traits_of(facts.clicks), [class_key(click.name) for click in facts.clicks])
            for scene, facts in reported.items()
        }

    def open(self, scene: str) -> None:
        self.scene, self.live = scene, None
        self.live = LiveScene(
            self._scans[scene],
            self.book.clicks(scene),
            self._settings,
            self._model,
            self._predictor,
        )

    def class_number(self, name: str) -> int:
        """Its place among the classes, which a new name joins."""
        keys = [class_key(listed) for listed in self.classes]
        if class_key(name) not in keys:
            self.classes.append(class_key(name))
        return [*keys, class_key(name)].index(class_key(name))

    def click(self, live: LiveScene, point: int, name: str) -> None:
        """Saved before it is spread, so that a crash loses nothing."""
        self.book.add({live.name: [live.click_at(point, name)]})
        live.relabel(self.book.clicks(live.name))

    def remove(self, live: LiveScene, point: int) -> Click:
        self.book.remove(live.name, click := live.given_at(point))
        live.relabel(self.book.clicks(live.name))
        return click

    def undo(self) -> None:
        if not (scene := self.book.undo()):
            raise InputError("There is nothing to undo; shift-click removes any click")
        if self.live and scene == self.scene:
            self.live.relabel(self.book.clicks(scene))
        else:
            self.open(scene)

    def next_in_collection(self) -> tuple[int, int | None]:
        """Opens the scene of the next best place. Returns its rank, and its point if it has one."""
        rank, (scene, _, mark) = next(self._ranking)
        if scene != self.scene or not self.live:
            self.open(scene)
        assert self.live
        return rank, self.live.point_at(mark.position)

    def advice(self, live: LiveScene) -> Advice:
        points, labels, names = live.placed
        self._clicked.pop(live.name, None)  # so that its clicks come last
        self._clicked[live.name] = (
            click_traits(live.graph, live.boundaries, live.patches, points),
            [class_key(names[index]) for index in labels],
        )
        traits = np.concatenate([scene_traits for scene_traits, _ in self._clicked.values()])
        everyone = [name for _, scene_classes in self._clicked.values() for name in scene_classes]
        flagged = likelier_classes(traits, everyone, first := len(everyone) - len(points))
        return Advice(
            scene_purity(without_unwanted(live.labels, names)[0]) if len(points) else None,
            suggest_clicks(live.graph, live.boundaries, live.labels, _SUGGESTIONS),
            {int(points[at - first]): likelier for at, likelier in flagged.items()},
        )
