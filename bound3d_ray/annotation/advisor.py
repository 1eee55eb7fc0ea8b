"""Where to click next, and which clicks look wrong: in the open scene and in the collection."""

from collections.abc import Mapping
from itertools import cycle
from typing import NamedTuple

import numpy as np

from bound3d_ray.annotation.live_scene import LiveScene
from bound3d_ray.method.review.click_checks import click_traits, likelier_classes, points_at_stake
from bound3d_ray.method.review.purity import scene_purity
from bound3d_ray.method.review.suggestions import Suggestions, suggest_clicks
from bound3d_ray.method.unwanted import without_unwanted
from bound3d_ray.report.facts import Mark, SceneFacts
from bound3d_ray.report.tables import Place, ranked_suggestions, traits_of
from bound3d_ray.scene import class_key

_SUGGESTIONS = 5


class Advice(NamedTuple):
    purity: float | None  # estimated, 0 to 1
    suggestions: Suggestions
    doubts: dict[int, str]  # by clicked point: the class that it resembles


class Advisor:
    def __init__(self, reported: Mapping[str, SceneFacts]) -> None:
        """`reported` is what a report found in the collection's last labels, if there is one."""
        ranking = ranked_suggestions(reported)
        self.places, self.ranking = len(ranking), cycle(enumerate(ranking, 1))
        self._clicks = {scene: facts.clicks for scene, facts in reported.items()}
        self._shown = set[tuple[str, str]]()

    def advice(self, live: LiveScene) -> Advice:
        points, labels, names = live.placed
        scene = live.graph, live.boundaries, live.patches, points
        columns = zip(points, labels, points_at_stake(*scene), click_traits(*scene), strict=True)
        self._clicks.pop(live.name, None)  # so that its clicks come last
        self._clicks[live.name] = [
            Mark(
                names[label],
                live.cloud.coord[point].tolist(),
                [],
                int(worth),
                traits.tobytes().hex(),
            )
            for point, label, worth, traits in columns
        ]
        everyone = [mark for marks in self._clicks.values() for mark in marks]
        flagged = _flagged(everyone, first := len(everyone) - len(points))
        has_labels = len(points) or live.corrects
        return Advice(
            scene_purity(without_unwanted(live.labels, names)[0]) if has_labels else None,
            suggest_clicks(live.graph, live.boundaries, live.labels, _SUGGESTIONS),
            {int(points[at - first]): likelier for at, likelier in flagged.items()},
        )

    def next_doubt(self) -> tuple[Place, str] | None:
        """With the class that it resembles. Most points at stake first, and each once a round."""
        places = [Place(scene, 0, mark) for scene, marks in self._clicks.items() for mark in marks]
        doubts = [(places[at], name) for at, name in _flagged([p.mark for p in places]).items()]
        if not doubts:
            return None
        new = [doubt for doubt in doubts if _identity(doubt[0]) not in self._shown]
        if not new:
            self._shown.clear()
        doubt = max(new or doubts, key=lambda doubt: doubt[0].mark.worth)
        self._shown.add(_identity(doubt[0]))
        return doubt

    def rename(self, old: str, new: str) -> None:
        for marks in self._clicks.values():
            marks[:] = [m._replace(name=new) if class_key(m.name) == old else m for m in marks]


def _flagged(marks: list[Mark], first: int = 0) -> dict[int, str]:
    return likelier_classes(traits_of(marks), [class_key(mark.name) for mark in marks], first)


def _identity(place: Place) -> tuple[str, str]:
    return place.scene, str(np.round(place.mark.position, 2))
