"""The collection's suggested and doubtful clicks, as lists and as CSV."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bytes
from bound3d_ray.formats.click_table import encode_table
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
    return sorted(places, key=lambda place: -place.mark.worth)


def traits_of(clicks: Iterable[Mark]) -> Bytes:
    packed = bytes.fromhex("".join(click.traits for click in clicks))
    return np.frombuffer(packed, np.uint8).reshape(-1, TRAITS)


def doubtful_clicks(facts: Mapping[str, SceneFacts]) -> list[tuple[Place, str]]:
    """Each with its true class, or else the one that it resembles. Most points at stake first."""
    places = [
        Place(scene, number, mark)
        for scene, scene_facts in sorted(facts.items())
        for number, mark in enumerate(scene_facts.clicks, 1)
    ]
    marks = [place.mark for place in places]
    flagged = likelier_classes(traits_of(marks), [mark.name for mark in marks])
    flagged |= {index: mark.truth for index, mark in enumerate(marks) if mark.truth}
    doubts = [(places[n], name) for n, name in sorted(flagged.items()) if name != marks[n].name]
    return sorted(doubts, key=lambda doubt: -doubt[0].mark.worth)


def suggestion_table(places: Iterable[Place]) -> bytes:
    """With `label` left for the user to fill in."""
    rows = ([s, n, "", m.name, m.worth, *m.position] for s, n, m in places)
    return encode_table(["scene", "number", "label", "near", "gain", *"xyz"], rows)


def doubt_table(doubts: Iterable[tuple[Place, str]]) -> bytes:
    rows = (
        [scene, mark.name, likelier, *mark.position, mark.worth]
        for (scene, _, mark), likelier in doubts
    )
    return encode_table(["scene", "label", "resembles", *"xyz", "points"], rows)
