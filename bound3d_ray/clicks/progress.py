"""What `annotate` keeps beside the clicks: the classes' order, and how far each scene is."""

import json
import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from bound3d_ray.errors import InputError
from bound3d_ray.scene import class_key
from bound3d_ray.store import files
from bound3d_ray.store.lock import locked

_FILE = "bound3d-annotate.json"


@dataclass
class AnnotationProgress:
    classes: list[str] = field(default_factory=list)  # a class's place gives its key and its colour
    done: list[str] = field(default_factory=list)
    coverage: dict[str, float] = field(default_factory=dict)  # percent, when last open
    scene: str | None = None  # that was open last


def beside(clicks: str, name: str) -> str:
    """A hidden file in the folder of clicks, or next to their one table."""
    if clicks.lower().endswith(".csv") or (not files.is_remote(clicks) and os.path.isfile(clicks)):
        folder, table = posixpath.split(clicks)
        return f"{folder}/.{table}.{name}"
    return f"{clicks}/.{name}"


def read_annotation_progress(clicks: str) -> AnnotationProgress:
    """It holds no work but done marks, so one that cannot be read starts afresh."""
    try:
        path = beside(clicks, _FILE)
        return (
            AnnotationProgress(**json.loads(files.read_text(path)))
            if files.list_files(path)
            else AnnotationProgress()
        )
    except (InputError, ValueError, TypeError):
        return AnnotationProgress()


@contextmanager
def editing(clicks: str) -> Iterator[None]:
    """Keeps other processes from changing the clicks or their progress meanwhile."""
    with locked(beside(clicks, "bound3d.lock")):
        yield


@contextmanager
def updated_progress(clicks: str) -> Iterator[AnnotationProgress]:
    with editing(clicks):
        yield (progress := read_annotation_progress(clicks))
        files.write_bytes(beside(clicks, _FILE), json.dumps(asdict(progress), indent=1).encode())


def in_class_order(order: Sequence[str], classes: Iterable[str]) -> list[str]:
    """The classes of `order`, spelt as clicks are, and then the others by name."""
    first = dict.fromkeys(map(class_key, order))
    return [*first, *sorted(set(classes) - first.keys())]
