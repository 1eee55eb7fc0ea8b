"""The next settings to try, from Optuna.

A proposal depends only on the trials so far, so their records are all that a search must store.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

import numpy as np
import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import RandomSampler
from optuna.trial import TrialState, create_trial

from bound3d_ray.config.loading import Config
from bound3d_ray.tuning.sampler import AllowedSampler
from bound3d_ray.tuning.space import Range, Space, Values, conflict
from bound3d_ray.tuning.trials import Score, Trial, projected, stage_leads

_MOST_LESSONS = 200  # the best trials; the sampler's time grows with the cube of their number
_SOFTENING = 5.0  # points of mIoU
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
    seed, tried = (start.seed << 10 | len(trials)) % 2**32, [trial.values for trial in trials]

    def readable(drawn: Values) -> Values:
        """Optuna leaves out a setting that has one choice."""
        return {
            key: drawn.get(key, domain[0])
            if isinstance(domain, list)
            else _rounded(drawn[key], domain)
            for key, domain in space.items()
        }

    def allows(drawn: Values) -> bool:
        return (values := readable(drawn)) not in tried and not conflict(start, values)

    study = optuna.create_study(direction="maximize", sampler=AllowedSampler(seed, allows))
    study.add_trials(
        create_trial(distributions=distributions, **lesson)
        for lesson in _lessons(space, trials, start.search.min_purity)
    )
    yield readable(study.ask(distributions).params)
    study.sampler = RandomSampler(seed)
    for _ in range(_RANDOM_DRAWS):
        yield readable(study.ask(distributions).params)


def _lessons(space: Space, trials: Sequence[Trial], min_purity: float) -> Iterator[dict[str, Any]]:
    """Each trial as Optuna should see it. A failed one counts as the worst, so as to be avoided."""
    inside = [t for t in trials if all(t.values[key] in space[key] for key in space)]
    leads = stage_leads(trials)
    scores = {t.number: projected(t, leads) for t in inside if t.state in ("finished", "stopped")}
    if not scores:
        return
    worst, middle = Score(*np.min([*scores.values()], 0)), median(s.miou for s in scores.values())
    inside.sort(key=lambda trial: -scores.get(trial.number, worst).merit(min_purity))
    for trial in inside[:_MOST_LESSONS]:
        miou, _, purity = scores.get(trial.number, worst)
        # Or the few hopeless trials would dwarf the differences between the good ones.
        value = max(miou, middle) - _SOFTENING * math.log1p(max(middle - miou, 0) / _SOFTENING)
        constraints = {"purity": min_purity - purity} if min_purity else None
        if trial.state != "running":
            yield {"params": trial.values, "value": value, "constraints": constraints}
    for trial in inside:
        if trial.state == "running":
            yield {"params": trial.values, "state": TrialState.RUNNING}


def _distribution(dimension: Range | list[Any]) -> BaseDistribution:
    if isinstance(dimension, list):
        return CategoricalDistribution(dimension)
    if isinstance(dimension.low, int):
        return IntDistribution(dimension.low, int(dimension.high), dimension.log)
    return FloatDistribution(dimension.low, dimension.high, dimension.log)


def _rounded(value: float, dimension: Range) -> float:
    """To digits that people can read, unless the range is too narrow for that."""
    if isinstance(value, int):
        return value
    short = float(f"{value:.{_DIGITS}g}")
    near = abs(short - value) < (dimension.high - dimension.low) / 100
    return short if near and short in dimension else value
