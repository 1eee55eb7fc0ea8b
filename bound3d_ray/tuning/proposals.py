"""The next settings to try, from Optuna.

A proposal depends only on the trials so far, so their records are all that a search must store.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState, create_trial

from bound3d_ray.config import Config
from bound3d_ray.tuning.space import Range, Space, Values, conflict
from bound3d_ray.tuning.trials import Score, Trial, purity_needed

_RANDOM_TRIALS = 8  # before the sampler learns from the scores
_GUIDED_DRAWS = 10
_RANDOM_DRAWS = 1000  # after which nothing new is taken to be left
_DIGITS = 3


def propose(start: Config, space: Space, trials: Sequence[Trial]) -> Trial | None:
    """Settings that are new and free of conflicts, or None if the space has no more."""
    tried, skipped = [trial.values for trial in trials], Counter[str]()
    for values in _draws(start, space, trials):
        if values not in tried:
            if not (why := conflict(start, values)):
                return Trial(len(trials), values, dict(skipped))
            tried.append(values)
            skipped[why] += 1
    return None


def _draws(start: Config, space: Space, trials: Sequence[Trial]) -> Iterator[Values]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {key: _distribution(dimension) for key, dimension in space.items()}
    seed = (start.seed << 10 | len(trials)) % 2**32
    stages = range(max((len(trial.scores) for trial in trials), default=0))
    needed = [purity_needed(trials, stage, start.search.min_purity) for stage in stages]
    study = optuna.create_study(direction="maximize")
    study.add_trials(
        _frozen(trial, distributions, needed)
        for trial in trials
        if all(trial.values[key] in space[key] for key in space)  # the start may lie outside
    )
    guided = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
    for study.sampler, draws in (
        (guided, _GUIDED_DRAWS),
        (optuna.samplers.RandomSampler(seed), _RANDOM_DRAWS),
    ):
        for _ in range(draws):
            asked = study.ask(distributions)
            study.tell(asked, state=TrialState.FAIL)  # which samplers ignore
            yield {key: _rounded(asked.params[key], space[key]) for key in space}


def _distribution(dimension: Range | list[Any]) -> BaseDistribution:
    if isinstance(dimension, list):
        return CategoricalDistribution(dimension)
    if isinstance(dimension.low, int):
        return IntDistribution(dimension.low, int(dimension.high), dimension.log)
    return FloatDistribution(dimension.low, dimension.high, dimension.log)


def _frozen(
    trial: Trial, distributions: dict[str, BaseDistribution], needed: list[float]
) -> FrozenTrial:
    # A failed trial counts as pruned, so that the sampler learns to avoid its like.
    states = {"finished": TrialState.COMPLETE, "running": TrialState.RUNNING}
    merits = list(map(Score.merit, trial.scores, needed))
    return create_trial(
        state=states.get(trial.state, TrialState.PRUNED),
        value=merits[-1] if trial.state == "finished" else None,
        params=trial.values,
        distributions=distributions,
        intermediate_values=dict(enumerate(merits)),
    )


def _rounded(value: Any, dimension: Range | list[Any]) -> Any:
    """To digits that people can read, unless the range is too narrow for that."""
    if isinstance(dimension, list) or isinstance(value, int):
        return value
    short = float(f"{value:.{_DIGITS}g}")
    near = abs(short - value) < (dimension.high - dimension.low) / 100
    return short if near and short in dimension else value
