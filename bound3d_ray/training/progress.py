"""What training's workers are given, and how far they have come."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.store.files import list_files
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.store.tensor_files import read_description, read_tensors, write_tensors


@dataclass(frozen=True)
class Training:
    source: LabelStore
    store: RunStore
    settings: LearningSettings
    workers: WorkerSettings
    classes: list[str]
    classes_listed: bool
    pictures: bool
    pause: float | None = None  # a trial stops after this share of the steps, with a model alone

    def last_step(self, steps: int) -> int:
        return max(round(self.pause * steps), 1) if self.pause else steps


@dataclass(frozen=True)
class SceneState:
    fingerprint: str  # of the stored labels
    colour: bool
    arrival_rates: list[float]  # of the stored labels, then of each round that replaced them
    goes_on: bool  # whether it gets another round
    round: int = 0  # that wrote the labels in use


@dataclass
class Progress:
    """The part of a checkpoint that is not tensors."""

    steps: int
    workers: int
    class_counts: list[int]
    scenes: dict[str, SceneState]
    failures: dict[str, str]
    step: int = 0
    seconds: dict[str, float] = field(default_factory=dict)  # for a worker, by what it did


def write_checkpoint(store: RunStore, progress: Progress, state: dict[str, Tensor]) -> None:
    scenes = {name: vars(scene) for name, scene in progress.scenes.items()}
    write_tensors(store.checkpoint, state, vars(progress) | {"scenes": scenes}, store.fence.write)


def read_checkpoint(store: RunStore) -> tuple[Progress, dict[str, Tensor]] | None:
    if not list_files(store.checkpoint):
        return None
    state, described = read_tensors(store.checkpoint)
    return _progress(described), state


def read_progress(store: RunStore) -> Progress | None:
    return _progress(read_description(store.checkpoint)) if list_files(store.checkpoint) else None


def _progress(described: dict[str, Any]) -> Progress:
    scenes = {name: SceneState(**scene) for name, scene in described.pop("scenes").items()}
    return Progress(scenes=scenes, **described)
