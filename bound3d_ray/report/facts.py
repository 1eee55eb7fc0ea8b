"""What the report knows of one scene. The same file feeds its page and spares the next run."""

import hashlib
import json
from dataclasses import dataclass
from typing import NamedTuple

from bound3d_ray.errors import InputError
from bound3d_ray.store.files import read_bytes

FACTS, CELLS = "facts.js", "cells.js"
# A page that is opened as a file may load a script, but not JSON.
_CALL, _END = b"showScene(", b");\n"


class Mark(NamedTuple):
    """A click, or a place for one."""

    name: str  # its class, or the guess
    position: list[float]  # in the scan's own units and axes
    pixels: list[list[int]]  # for each side: column, row, and whether it is in sight
    worth: int  # the points at stake in a click, or a suggestion's gain
    traits: str = ""  # a click's, in hexadecimal
    truth: str = ""  # the class that the ground truth gives a click


@dataclass(frozen=True)
class SceneFacts:
    scene: str
    key: str  # a fingerprint of all that it was made from
    pictures: list[str]
    purity: float | None  # estimated, 0 to 1
    doubt: float  # the share of points that have no label, or are expected to have a wrong one
    labelled: list[tuple[str, int]]  # points by class
    notes: list[str]
    clicks: list[Mark]
    suggestions: list[Mark]
    true_classes: list[str]  # those in its ground truth
    # With ground truth: the flat index and the count of each filled cell of `metrics.confusions`.
    confusions: list[list[int]]
    objects: list[float]  # as from `metrics.object_counts`, or none

    def encoded(self) -> bytes:
        return _CALL + json.dumps(vars(self), separators=(",", ":")).encode() + _END


def encode_cells(scene: str, dots: dict[int, list[int]]) -> bytes:
    """Where the points of each cell of the confusion matrix are in the pictures."""
    return b"showCells(" + json.dumps([scene, dots], separators=(",", ":")).encode() + _END


def folder_of(scene: str) -> str:
    """No name is part of a path, so none can lead astray or differ from another in case alone."""
    return hashlib.sha256(scene.encode(errors="surrogateescape")).hexdigest()[:16]


def read_facts(path: str) -> SceneFacts | None:
    try:
        stored = json.loads(read_bytes(path).removeprefix(_CALL).removesuffix(_END))
        marks = {kind: [Mark(*mark) for mark in stored[kind]] for kind in ("clicks", "suggestions")}
        return SceneFacts(**stored | marks)
    except (InputError, ValueError, TypeError, KeyError):
        return None  # the scene is drawn again
