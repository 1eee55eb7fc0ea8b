"""A trial's record, and the rules that stop one early and pick the best."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import sub
from statistics import median
from typing import Literal, NamedTuple

import numpy as np

from bound3d_ray.tuning.space import Values

_LEAST_RIVALS = 3  # that have reached a stage, before their median means anything
# Points of mIoU for each point of purity that is missing: far more than giving it up can buy.
_IMPURITY_COST = 20.0


class Score(NamedTuple):
    miou: float
    coverage: float
    purity: float

    def merit(self, min_purity: float) -> float:
        """Falls steadily below `min_purity`, so that a near miss ranks above a wide one."""
        return self.miou - _IMPURITY_COST * max(min_purity - self.purity, 0)


@dataclass
class Trial:
    number: int  # 0 has the starting settings
    values: Values
    skipped: dict[str, int] = field(default_factory=dict)  # draws before this one, by conflict
    state: Literal["running", "finished", "stopped", "failed"] = "running"
    scores: list[Score] = field(default_factory=list)  # one for each stage so far
    cause: str = ""  # of a failure


def stage_shares(stages: int) -> list[float]:
    """The share of a whole trial that is done at each stage."""
    return [2.0**-stage for stage in reversed(range(stages))]


def stage_leads(trials: Sequence[Trial]) -> list[Score]:
    """How far each stage tends to lie above the last: its scenes may be easier than the rest."""
    finished = np.array([trial.scores for trial in trials if trial.state == "finished"])
    leads = np.median(finished - finished[:, -1:], 0) if len(finished) else ()
    return [Score(*map(float, lead)) for lead in leads]


def projected(trial: Trial, leads: Sequence[Score], stage: int | None = None) -> Score:
    """The final score that a stage, by default the trial's latest, points to."""
    stage = len(trial.scores) - 1 if stage is None else stage
    score = trial.scores[stage]
    return Score(*map(sub, score, leads[stage])) if leads else score


def falls_behind(trial: Trial, trials: Sequence[Trial], min_purity: float) -> bool:
    """Whether it is below the others' median at its stage. The start runs on, to compare with."""
    stage, leads = len(trial.scores) - 1, stage_leads(trials)
    rivals = [
        projected(other, leads, stage).merit(min_purity)
        for other in trials
        if other is not trial and len(other.scores) > stage
    ]
    if trial.number == 0 or len(rivals) < _LEAST_RIVALS:
        return False
    return projected(trial, leads).merit(min_purity) < median(rivals)


def best_trial(trials: Iterable[Trial], min_purity: float) -> Trial | None:
    def rank(trial: Trial) -> tuple[bool, float]:
        return trial.scores[-1].purity >= min_purity, trial.scores[-1].merit(min_purity)

    return max((trial for trial in trials if trial.state == "finished"), key=rank, default=None)
