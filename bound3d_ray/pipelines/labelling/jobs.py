"""What the driver hands to workers, and what comes back."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from bound3d_ray.clicks.budgets import Budget
from bound3d_ray.formats.click_table import Click
from bound3d_ray.formats.scans import Scan
from bound3d_ray.formats.truth import TruthSource
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import LabelStore, fingerprint


@dataclass(frozen=True)
class GivenClicks:
    file: str
    clicks: list[Click]
    places: Sequence[str] = ()  # for clicks from several files, whose `line` is an index into this

    def place(self, line: int) -> str:
        return self.places[line] if self.places else f"{self.file}, line {line}"


@dataclass(frozen=True)
class DrawnClicks:
    budget: Budget
    truth: TruthSource
    classes: list[str]


def views_in(clicks: GivenClicks | DrawnClicks | None) -> set[str]:
    given = clicks.clicks if isinstance(clicks, GivenClicks) else []
    return {click.pixel[0] for click in given if click.pixel}


def scan_version(scan: Scan) -> str:
    return fingerprint(scan.identity())


class Key(NamedTuple):
    """What a scene's labels follow from."""

    fingerprint: str  # of all of it
    recipe: str  # of all but the scan, which may move

    @classmethod
    def of(cls, scan: Scan, *recipe: object) -> "Key":
        return cls(fingerprint(scan.identity(), *recipe), fingerprint(*recipe))


@dataclass(frozen=True)
class SceneJob:
    scan: Scan
    clicks: GivenClicks | DrawnClicks
    key: Key
    has_boundaries: bool  # whether the store holds any for this scene, fresh or not


@dataclass(frozen=True)
class Run:
    """What all of a run's scenes share."""

    store: LabelStore
    settings: Settings
    classes: list[str]
    pictures: bool


@dataclass(frozen=True)
class Failure:
    cause: str


class Stopwatch:
    def __init__(self, *earlier: Mapping[str, float]) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        for stage, seconds in chain.from_iterable(part.items() for part in earlier):
            self.seconds[stage] += seconds

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start
