"""The work in a trial's stages, as tasks and training workers across the cluster."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bound3d_ray.arrays import Ints
from bound3d_ray.cluster.costs import scan_memory
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.on_ray import RayExecutor
from bound3d_ray.config.loading import Config, part_of
from bound3d_ray.errors import Failure, InputError, TrainingError
from bound3d_ray.pipelines.labelling.scene_reading import SceneJob
from bound3d_ray.pipelines.plan import Run
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.tuning.plan import LABELLING_KEYS, SearchPlan
from bound3d_ray.tuning.scenes import Reference, count_labels, count_prediction, score_counts
from bound3d_ray.tuning.space import with_values
from bound3d_ray.tuning.store import SearchStore
from bound3d_ray.tuning.trials import Score, Trial, stage_shares


@dataclass(frozen=True)
class Scoring:
    """What all trials are scored on."""

    run: Run
    jobs: list[SceneJob]  # in the order that the stages take them
    references: dict[str, Reference]


def for_scenes(
    executor: RayExecutor,
    jobs: Sequence[SceneJob],
    step: Callable[..., Any],
    arguments: Callable[[SceneJob], tuple[Any, ...]],
) -> dict[str, Any]:
    calls = (SceneCall(job.scan.name, scan_memory(job.scan), arguments(job)) for job in jobs)
    return dict(for_each_scene(executor, "Preparing", step, calls, len(jobs)))


@dataclass(frozen=True)
class LabelTrials:
    """Each stage labels more of the scenes."""

    plan: SearchPlan
    scoring: Scoring

    def stages(self) -> list[int]:
        shares = stage_shares(self.plan.config.search.stages)
        return sorted({math.ceil(share * len(self.scoring.jobs)) for share in shares})

    def begin(self, trial: Trial) -> Callable[[int], Score]:
        config, scoring = with_values(self.plan.config, trial.values), self.scoring
        run = replace(scoring.run, settings=part_of(config, Settings))
        executor, step = RayExecutor(config.cluster), partial(count_labels, run)
        counts: dict[str, Ints] = {}

        def advance(stage: int) -> Score:
            due = scoring.jobs[len(counts) : self.stages()[stage]]
            counted = for_scenes(
                executor, due, step, lambda job: (job, scoring.references[job.scan.name])
            )
            counts.update(_all_of(counted))
            return score_counts(counts.values(), run.classes)

        return advance


@dataclass(frozen=True)
class NetworkTrials:
    """Each stage trains on from the last one's checkpoint, then predicts all the scored scenes."""

    plan: SearchPlan
    scoring: Scoring
    store: SearchStore
    config: Config  # the plan's, with one trial's share of the cluster
    scenes: list[str]  # to train on

    def stages(self) -> list[float]:
        return stage_shares(1 if self.plan.only_predicts() else self.config.search.stages)

    def begin(self, trial: Trial) -> Callable[[int], Score]:
        config = with_values(self.config, trial.values)

        def advance(stage: int) -> Score:
            try:
                run = self._train(trial, config, self.stages()[stage])
            except TrainingError as error:
                raise InputError(f"training stopped: {error}") from error
            self.store.fence.check()  # or it would take the trial's files back from a newer run
            return self._score(run, self.store.trial_work(trial.number, "predict"), config)

        return advance

    def _train(self, trial: Trial, config: Config, share: float) -> str:
        from bound3d_ray.pipelines.train import train_planned
        from bound3d_ray.pipelines.training.plan import TrainRequest, plan_training

        labels, run = self.store.work("label"), self.store.trial_work(trial.number, "train")
        if self.plan.only_predicts():
            config, run = self.config, self.store.work("trials/train")
        if self.plan.space.keys() & LABELLING_KEYS:
            labels = self.store.trial_work(trial.number, "label")
            failures = self.plan.label_for_training(labels, config).failures
            _none_failed({name: failures[name] for name in self.scenes if name in failures})
        plan = plan_training(TrainRequest([labels], run, self.scenes), config)
        plan = replace(plan, training=replace(plan.training, pause=share))
        _none_failed(train_planned(plan, config).failures)
        return run

    def _score(self, run: str, out: str, config: Config) -> Score:
        from bound3d_ray.pipelines.predict import PredictRequest, predict

        scoring, classes = self.scoring, self.scoring.run.classes
        request = PredictRequest(run, self.plan.request.scans, out, self.store.scene_list)
        _none_failed(predict(request, config).failures)

        def arguments(job: SceneJob) -> tuple[str, Reference]:
            return LabelStore(out).path("labels", job.scan.name), scoring.references[job.scan.name]

        executor, step = RayExecutor(config.cluster), partial(count_prediction, classes)
        counted = for_scenes(executor, scoring.jobs, step, arguments)
        return score_counts(_all_of(counted).values(), classes)


def _all_of(outcomes: dict[str, Any]) -> dict[str, Any]:
    _none_failed(
        {name: outcome.cause for name, outcome in outcomes.items() if isinstance(outcome, Failure)}
    )
    return outcomes


def _none_failed(causes: Mapping[str, str]) -> None:
    """A trial that lacks a scene would not compare with the others."""
    if causes:
        raise InputError(f"{min(causes)}: {causes[min(causes)]}")
