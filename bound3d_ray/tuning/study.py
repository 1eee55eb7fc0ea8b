"""A search's trials as they start and end. Each change is stored before anything rests on it."""

from collections import deque
from collections.abc import Callable

from bound3d_ray.tuning.plan import SearchPlan
from bound3d_ray.tuning.proposals import propose
from bound3d_ray.tuning.results import describe_trial, write_results
from bound3d_ray.tuning.space import values_of
from bound3d_ray.tuning.store import SearchStore
from bound3d_ray.tuning.trials import Score, Trial, falls_behind

_HOPELESS_FAILURES = 3  # before any trial has a score, they point to a fault that all share


class Study:
    def __init__(
        self, plan: SearchPlan, store: SearchStore, stages: int, say: Callable[[str], None]
    ) -> None:
        self._plan, self._store, self._stages, self._say = plan, store, stages, say
        self.trials = store.read_trials()
        # A failure may have been the cluster's, so it gets another chance in each run.
        self._resumed = deque(t for t in self.trials if t.state in ("running", "failed"))
        self._failures = 0
        self.exhausted = False  # whether the space had fewer settings than were asked for

    def remaining(self) -> int:
        unstarted = 0 if self.exhausted else self._plan.config.search.trials - len(self.trials)
        return len(self._resumed) + max(unstarted, 0)

    def is_hopeless(self) -> bool:
        return self._failures >= _HOPELESS_FAILURES and not any(t.scores for t in self.trials)

    def start(self) -> Trial | None:
        """The next trial to run, if there is one."""
        start, space = self._plan.config, self._plan.space
        if not self.remaining() or self.is_hopeless():
            return None
        if self._resumed:
            trial = self._resumed.popleft()
            trial.state, trial.cause = "running", ""
        elif not self.trials:
            self.trials.append(trial := Trial(0, values_of(start, space)))
        elif proposed := propose(start, space, self.trials):
            self.trials.append(trial := proposed)
        else:
            self.exhausted = True
            return None
        self._store.write_trial(trial)
        return trial

    def scored(self, trial: Trial, score: Score) -> None:
        trial.scores.append(score)
        if len(trial.scores) == self._stages:
            trial.state = "finished"
        elif falls_behind(trial, self.trials, self._plan.config.search.min_purity):
            trial.state = "stopped"
        self._note(trial)

    def failed(self, trial: Trial, cause: str) -> None:
        trial.state, trial.cause = "failed", cause
        self._failures += 1
        self._note(trial)

    def _note(self, trial: Trial) -> None:
        self._store.write_trial(trial)
        if trial.state in ("finished", "stopped"):
            self._store.tidy(trial.number)
        if trial.state != "running":
            write_results(self._store, self._plan, self.trials)
        if trial.state != "running" or self._plan.trains:
            self._say(describe_trial(trial, self._stages))
