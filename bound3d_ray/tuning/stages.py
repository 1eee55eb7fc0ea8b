"""The work in a trial's stages, as tasks and training workers across the cluster."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from bound3d_ray.arrays import Ints
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.cluster.resources import Cluster, scan_memory
from bound3d_ray.config.loading import Config, part_of
from bound3d_ray.errors import InputError, TrainingError
from bound3d_ray.pipelines.label import run_plan
from bound3d_ray.pipelines.labelling.jobs import Failure, Run, SceneJob
from bound3d_ray.pipelines.labelling.plan import plan_labelling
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
    cluster: Cluster,
    jobs: Sequence[SceneJob],
    step: Callable[..., Any],
    arguments: Callable[..., Any],
) -> Iterator[tuple[str, Any]]:
    calls = (SceneCall(job.scan.name, scan_memory(job.scan), arguments(job)) for job in jobs)
    return for_each_scene(cluster, step, calls, len(jobs))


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
        run, cluster = (
            replace(scoring.run, settings=part_of(config, Settings)),
            Cluster(config.cluster),
        )
        counts: dict[str, Ints] = {}

        def advance(stage: int) -> Score:
            due = scoring.jobs[len(counts) : self.stages()[stage]]
            counted = for_scenes(
                cluster,
                due,
                count_labels,
                lambda job: (job, run, scoring.references[job.scan.name]),
            )
            counts.update(_all_of(dict(counted)))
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
        from bound3d_ray.cluster.train import run_training
        from bound3d_ray.pipelines.train import plan_training

        labels, run = self.store.work("label"), self.store.trial_work(trial.number, "train")
        if self.plan.only_predicts():
            config, run = self.config, self.store.work("trials/train")
        if self.plan.space.keys() & LABELLING_KEYS:
            labels = self.store.trial_work(trial.number, "label")
            request = replace(self.plan.request, out=labels)
            labelling = plan_labelling(request, config, read_many=reader_for(config.cluster))
            failures = run_plan(labelling, config, _quiet).failures
            _none_failed({name: failures[name] for name in self.scenes if name in failures})
        plan = plan_training(labels, run, self.scenes, config)
        plan = replace(plan, training=replace(plan.training, pause=share))
        summary = run_training(plan, config.cluster, lambda *_: nullcontext(_quiet), _quiet)[0]
        _none_failed(summary.failures)
        return run

    def _score(self, run: str, out: str, config: Config) -> Score:
        from bound3d_ray.cluster.predict import run_prediction
        from bound3d_ray.pipelines.predict import plan_prediction

        scoring, classes = self.scoring, self.scoring.run.classes
        plan = plan_prediction(run, self.plan.request.scans, out, self.store.scene_list, config)
        _none_failed(run_prediction(plan, config, _quiet).failures)

        def arguments(job: SceneJob) -> tuple[str, list[str], Reference]:
            name = job.scan.name
            return LabelStore(out).path("labels", name), classes, scoring.references[name]

        counted = for_scenes(Cluster(config.cluster), scoring.jobs, count_prediction, arguments)
        return score_counts(_all_of(dict(counted)).values(), classes)


def _all_of(outcomes: dict[str, Any]) -> dict[str, Any]:
    _none_failed({name: own.cause for name, own in outcomes.items() if isinstance(own, Failure)})
    return outcomes


def _none_failed(causes: Mapping[str, str]) -> None:
    """A trial that lacks a scene would not compare with the others."""
    if causes:
        raise InputError(f"{min(causes)}: {causes[min(causes)]}")


def _quiet(_: str) -> None:
    """The driver tells of a trial's stages, and their parts would only crowd that out."""
