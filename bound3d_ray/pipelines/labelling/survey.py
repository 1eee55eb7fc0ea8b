"""Reads a scene's clicks, and keeps them in little room until the scene's turn."""

import pickle
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

from bound3d_ray.clicks.files import Located, read_clicks
from bound3d_ray.clicks.kinds import GivenClicks
from bound3d_ray.errors import Failure
from bound3d_ray.formats.scans import Scan
from bound3d_ray.pipelines.labelling.scene_reading import SceneJob
from bound3d_ray.scans.keys import Key


class ClickSurvey(NamedTuple):
    key: Key
    labels: tuple[str, ...]  # that the clicks name
    clicks: bytes  # pickled, since as objects they take five times the memory


def survey(settings_key: str, scene: tuple[Scan, Located]) -> ClickSurvey | Failure:
    scan, found = scene[0], read_clicks(scene[1])
    if isinstance(found, Failure):
        return found
    given = found.clicks if isinstance(found, GivenClicks) else None
    key = Key.of(scan, found if given is None else given, settings_key)
    return ClickSurvey(key, tuple({click.label for click in given or ()}), pickle.dumps(found))


class PackedJobs(Sequence[SceneJob]):
    def __init__(self, bounded: Container[str]) -> None:
        self._bounded, self._scenes = bounded, list[tuple[Scan, Key, bytes]]()

    def add(self, scan: Scan, found: ClickSurvey) -> None:
        self._scenes.append((scan, found.key, found.clicks))

    def __len__(self) -> int:
        return len(self._scenes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        scan, key, clicks = self._scenes[index]
        return SceneJob(scan, pickle.loads(clicks), key, scan.name in self._bounded)
