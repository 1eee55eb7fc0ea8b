"""What a search leaves for people: the best config, the table, and lines for the terminal."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import yaml

from bound3d_ray.config.loading import Config, flatten
from bound3d_ray.tuning.plan import SearchPlan
from bound3d_ray.tuning.space import with_values
from bound3d_ray.tuning.store import SearchStore
from bound3d_ray.tuning.trials import Score, Trial, best_trial


def write_results(store: SearchStore, plan: SearchPlan, trials: Sequence[Trial]) -> None:
    store.write("trials.csv", _table(plan, trials).encode())
    if best := best_trial(trials, plan.config.search.min_purity):
        store.write("best.yaml", _config(plan, best).encode())


def describe_trial(trial: Trial, stages: int) -> str:
    values = ", ".join(f"{key}={value}" for key, value in trial.values.items())
    if trial.state == "failed":
        return f"Trial {trial.number} failed: {trial.cause} ({values})"
    stage = f" at stage {len(trial.scores)} of {stages}" * (trial.state != "finished")
    return f"Trial {trial.number} {trial.state}{stage}: {_figures(trial.scores[-1])} ({values})"


def summary_lines(plan: SearchPlan, trials: Sequence[Trial]) -> Iterator[str]:
    states, least = Counter(trial.state for trial in trials), plan.config.search.min_purity
    yield "Trials: " + ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    for conflict, count in sum((Counter(t.skipped) for t in trials), Counter[str]()).items():
        yield f"Skipped {count} draw(s) before any work: {conflict}"
    if trials and trials[0].state == "finished":
        yield f"Start: {_figures(trials[0].scores[-1])}"
    if best := best_trial(trials, least):
        yield f"Best:  {_figures(best.scores[-1])}, in trial {best.number}"
        yield from (f"  {key}: {value}" for key, value in best.values.items())
        if best.scores[-1].purity < least:
            yield f"Note: no finished trial reached search.min_purity={least:g}"


def _figures(score: Score) -> str:
    return f"mIoU {score.miou}, coverage {score.coverage}, purity {score.purity}"


def _table(plan: SearchPlan, trials: Sequence[Trial]) -> str:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["trial", "state", "stages", *Score._fields, *plan.space, "note"])
    for trial in trials:
        score = trial.scores[-1] if trial.scores else [""] * len(Score._fields)
        # A cause may start with a user's file name, which a spreadsheet could take for a formula.
        note = trial.cause and f"failed: {trial.cause}"
        values = (trial.values[key] for key in plan.space)
        table.writerow([trial.number, trial.state, len(trial.scores), *score, *values, note])
    return text.getvalue()


def _config(plan: SearchPlan, best: Trial) -> str:
    """The searched settings, and the others that differ from their defaults."""
    defaults = dict(flatten(asdict(Config())))
    nested: dict[str, Any] = {}
    for key, value in flatten(asdict(with_values(plan.config, best.values))):
        section, _, name = key.rpartition(".")
        if section != "search" and (key in plan.space or value != defaults[key]):
            (nested.setdefault(section, {}) if section else nested)[name] = value
    heading = f"# Trial {best.number}, on {plan.identity()['score']}: {_figures(best.scores[-1])}\n"
    return heading + yaml.safe_dump(nested, sort_keys=False)
