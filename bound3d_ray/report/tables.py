"""The collection's suggested and doubtful clicks, as lists and as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.formats.click_table import as_text
from bound3d_ray.method.review.click_checks import TRAITS, likelier_classes
from bound3d_ray.report.facts import Mark, SceneFacts


class Place(NamedTuple):
    scene: str
    number: int  # among the scene's clicks or suggestions, from 1
    mark: Mark


def ranked_suggestions(facts: Mapping[str, SceneFacts]) -> list[Place]:
    places = (
        Place(scene, number, mark)
        for scene, scene_facts in sorted(facts.items())
        for number, mark in enumerate(scene_facts.suggestions, 1)
    )
    return sorted(places, key=lambda place: -place.mark.values[0])


def traits_of(clicks: Iterable[Mark]) -> Floats:
    return np.array([click.values for click in clicks]).reshape(-1, TRAITS)


def doubtful_clicks(facts: Mapping[str, SceneFacts]) -> list[tuple[Place, str]]:
    """Each with the class that it resembles."""
    places = [
        Place(scene, number, mark)
        for scene, scene_facts in sorted(facts.items())
        for number, mark in enumerate(scene_facts.clicks, 1)
    ]
    marks = [place.mark for place in places]
    flagged = likelier_classes(traits_of(marks), [mark.name for mark in marks])
    return [(places[index], likelier) for index, likelier in flagged.items()]


def suggestion_table(places: Iterable[Place]) -> bytes:
    """With `label` left for the user to fill in."""
    rows = ([s, n, "", m.name, round(m.values[0]), *m.position] for s, n, m in places)
    return _table(["scene", "number", "label", "near", "gain", *"xyz"], rows)


def doubt_table(doubts: Iterable[tuple[Place, str]]) -> bytes:
    rows = ([scene, mark.name, likelier, *mark.position] for (scene, _, mark), likelier in doubts)
    return _table(["scene", "label", "resembles", *"xyz"], rows)


def _table(header: list[str], rows: Iterable[list[object]]) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(header)
    table.writerows([as_text(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the mark
