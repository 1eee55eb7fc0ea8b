"""What training's workers are given, and how far they have come."""

from dataclasses import dataclass, field

from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.run_store import RunStore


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
