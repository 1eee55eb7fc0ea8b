"""Reads a scene's clicks, and keeps them in little room until the scene's turn."""

import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from bound3d_ray.clicks.files import Located, read_clicks
from bound3d_ray.clicks.kinds import DrawnClicks, GivenClicks, NoClicks, SceneClicks
from bound3d_ray.errors import Failure
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.pipelines.labelling.scene_reading import SceneJob
from bound3d_ray.scans.keys import Key


class ClickSurvey(NamedTuple):
    key: Key
    labels: tuple[str, ...] | None  # that the clicks may name; None without clicks
    packed: bytes  # the clicks, pickled, since as objects they take five times the memory
    corrects: bool

    def clicks(self) -> SceneClicks:
        return pickle.loads(self.packed)


def survey(settings_key: str, scene: tuple[Scan, Located]) -> ClickSurvey | Failure:
    scan, found = scene[0], read_clicks(scene[1])
    recipe: object
    corrects = False
    labels: tuple[str, ...] | None
    match found:
        case Failure():
            return found
        case GivenClicks():
            corrects = found.corrects
            recipe = (
                (found.clicks, found.objects, corrects)
                if found.objects or corrects
                else found.clicks
            )
            labels = tuple({sys.intern(click.label) for click in found.clicks} - {""})
        case DrawnClicks():
            recipe, labels = found, tuple(found.classes)
        case NoClicks():
            recipe, labels = None, None
    return ClickSurvey(Key.of(scan, recipe, settings_key), labels, pickle.dumps(found), corrects)


class LazyJobs(Sequence[SceneJob]):
    def __init__(self, names: list[str], job_of: Callable[[str], SceneJob]) -> None:
        self._names, self._job_of = names, job_of

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(map(self._job_of, self._names[index]))
        return self._job_of(self._names[index])
