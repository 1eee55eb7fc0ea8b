"""What the commands return. It imports little, since `api` names these types."""

from dataclasses import dataclass
from typing import Any, TypedDict

from bound3d_ray.method.metrics import ObjectScores, Scores


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    failures: dict[str, str]
    unlabelled: list[str]  # scenes that have truth but no labels, and so are not in the scores
    objects: ObjectScores | None = None  # where both the truth and the labels have objects
    of_clicks: bool = False  # then a point is a click, and boundary scores and spill mean nothing


class ClassModelSummary(TypedDict):
    fitted_because: str | None  # None where the stored one was kept
    scenes: list[str]  # that it was fitted on
    classes: list[str]


class UnclickedSummary(TypedDict):
    """The scenes that the class model labelled alone."""

    scenes: list[str]
    points: int
    labelled_points: int
    estimated_purity: dict[str, float] | None


@dataclass(frozen=True)
class Summary:
    """What `label`, `train` or `predict` did. summary.json holds all but the last two."""

    labelled: list[str]
    reused: list[str]
    failures: dict[str, str]
    earlier_failures: dict[str, str]  # of scenes that this run did not take up
    set_aside: dict[str, str]  # why
    notes: list[str]
    points: int
    points_by_class: dict[str, int]
    objects_by_class: dict[str, int]
    unwanted_points: int  # that have no label since they belong to `none`
    estimated_purity: dict[str, float] | None  # purity, low and high in %, over so many scenes
    class_model: ClassModelSummary | None
    unclicked: UnclickedSummary | None
    arrival_rates: dict[str, list[float]]  # by scene, one for each round
    seconds_by_stage: dict[str, float]  # of one core, for the scenes that this run labelled
    seconds: float
    training: dict[str, Any] | None  # its steps, workers and seconds
    out: str
    evaluation: Evaluation | None = None  # where there was ground truth

    @property
    def scenes(self) -> list[str]:
        """Those that now have results."""
        return sorted(self.labelled + self.reused)

    @property
    def complete(self) -> bool:
        return not (self.failures or (self.evaluation and self.evaluation.failures))


@dataclass(frozen=True)
class Exported:
    out: str
    scenes: list[str]
    failures: dict[str, str]
    notes: list[str]
