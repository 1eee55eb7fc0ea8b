"""Runs a study's trials on Ray Tune.

Tune's own state is pickled and needs a shared folder, so it is thrown away: the study is the state.
A trial is stopped only between its stages, when it holds nothing that could be left behind.
"""

import math
import os
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

from ray import tune
from ray.exceptions import RayActorError, RayTaskError
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from bound3d_ray.cluster.process import attempt, become_worker
from bound3d_ray.cluster.ray_private import HEAD_NODE, unconfined_trials
from bound3d_ray.errors import Failure, RunStoppedError
from bound3d_ray.tuning.study import Study
from bound3d_ray.tuning.trials import Score, Trial

# Given a trial, returns the function that takes it to the end of a stage.
Begin = Callable[[Trial], Callable[[int], Score]]

# A trial only hands out work. Had it a CPU, its training workers could wait for that one for ever.
_ON_THE_HEAD = {"CPU": 0, HEAD_NODE: 0.001}


def run_trials(study: Study, begin: Begin, parallel: int) -> None:
    """Returns early after Ctrl-C."""
    with TemporaryDirectory() as folder, _tamed():
        tuner = tune.Tuner(
            tune.with_resources(tune.with_parameters(_Stages, begin=begin), _ON_THE_HEAD),
            tune_config=tune.TuneConfig(
                search_alg=_Proposer(study),
                scheduler=_Referee(study),
                num_samples=study.remaining(),
                max_concurrent_trials=parallel,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="trials",
                storage_path=folder,
                verbose=0,
                failure_config=tune.FailureConfig(fail_fast="raise"),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        tuner.fit()


@contextmanager
def _tamed() -> Iterator[None]:
    """Tune prints nothing, confines nothing, and fails as the other commands do."""
    interrupt = signal.getsignal(signal.SIGINT)
    try:
        with (
            unconfined_trials(),
            mock.patch.dict(os.environ, RAY_AIR_NEW_OUTPUT="0"),  # the new one ignores `verbose`
            warnings.catch_warnings(action="ignore", category=UserWarning),
        ):
            yield
    except RayTaskError as error:
        raise error.cause from None
    except RayActorError as error:
        raise RunStoppedError("a trial's process was lost; the same command resumes") from error
    finally:
        signal.signal(signal.SIGINT, interrupt)  # Tune leaves its own handler in place


class _Stages(tune.Trainable):
    def setup(self, config: dict[str, Any], begin: Begin) -> None:  # type: ignore[override]
        become_worker()
        self._begin = begin
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        trial = Trial(new_config["number"], new_config["values"])
        self._advance, self._stage = self._begin(trial), new_config["stage"]
        return True

    def step(self) -> dict[str, Any]:
        outcome = attempt(self._advance, self._stage)
        self._stage += 1
        if isinstance(outcome, Failure):
            return {"miou": math.nan, "cause": outcome.cause}  # Tune insists on its metric
        return outcome._asdict()


class _Proposer(Searcher):
    def __init__(self, study: Study) -> None:
        super().__init__("miou", "max")
        self._study = study

    def suggest(self, trial_id: str) -> Any:
        if trial := self._study.start():
            return {"number": trial.number, "values": trial.values, "stage": len(trial.scores)}
        return Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """The study has heard already, from the referee."""

    def save(self, checkpoint_path: str) -> None:
        """The study stores itself."""


class _Referee(FIFOScheduler):
    def __init__(self, study: Study) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._study = study

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        studied = self._study.trials[trial.config["number"]]
        if "cause" in result:
            self._study.failed(studied, result["cause"])
        else:
            self._study.scored(studied, Score(*(result[name] for name in Score._fields)))
        return self.CONTINUE if studied.state == "running" else self.STOP
