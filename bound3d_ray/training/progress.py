"""What training's workers are given, and how far they have come."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.scene import with_none
from bound3d_ray.store.class_model_file import ClassModelReference
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.run_store import RunStore


class Source(NamedTuple):
    """The results of one `label`."""

    store: LabelStore
    class_model: ClassModelReference | None


@dataclass(frozen=True)
class Training:
    sources: Sequence[Source]
    store: RunStore
    settings: LearningSettings
    workers: WorkerSettings
    classes: list[str]
    classes_listed: bool
    pictures: bool
    earlier: str | None = None  # the model file that it starts from
    pause: float | None = None  # a trial stops after this share of the steps, with a model alone

    def with_none(self) -> list[str]:
        """What the labels of the rounds index. The network may lack the last."""
        return with_none(self.classes)

    def last_step(self, steps: int) -> int:
        return max(round(self.pause * steps), 1) if self.pause else steps


@dataclass(frozen=True)
class SceneState:
    fingerprint: str  # of the stored labels
    colour: bool
    arrival_rates: list[float]  # of the stored labels, then of each round that replaced them
    goes_on: bool  # whether it gets another round
    round: int = 0  # that wrote the labels in use
    source: int = 0  # among the training's
    stored_as: str | None = None  # its name there, where two stores share that


@dataclass
class Progress:
    """The part of a checkpoint that is not tensors."""

    steps: int
    workers: int
    class_counts: list[int]  # one for each of the network's outputs
    scenes: dict[str, SceneState]
    failures: dict[str, str]
    step: int = 0
    seconds: dict[str, float] = field(default_factory=dict)  # for a worker, by what it did
    # The mean and the spread of the regions' features, if the network sees them.
    regions: list[list[float]] | None = None
    has_forests: bool = False
    held_out: dict[str, SceneState] = field(default_factory=dict)  # the validation scenes
    validation: list[dict[str, Any]] = field(default_factory=list)  # their scores, step by step
    notes: list[str] = field(default_factory=list)
