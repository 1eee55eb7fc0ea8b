"""The commands' work. Each step prints its results.

Each imports what it needs: labelling starts without PyTorch, and without Ray if all is done.
"""

import posixpath
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from bound3d_ray.cli import terminal
from bound3d_ray.clicks.budgets import parse_budget
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Config, DataSettings
from bound3d_ray.errors import UsageError
from bound3d_ray.formats.scans import choose_among, find_scans
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.pipelines.labelling.plan import LabelRequest, plan_labelling
from bound3d_ray.pipelines.store_update import Rerun
from bound3d_ray.pipelines.summary import Summary, conclude
from bound3d_ray.scans.remembered import last_reading
from bound3d_ray.store.files import absolute, is_remote
from bound3d_ray.store.label_store import LabelStore

Annotated = Mapping[str, TruthSource]


class Done(NamedTuple):
    scenes: list[str]  # that now have results
    complete: bool  # whether none failed


def label(request: LabelRequest, config: Config, truth: Annotated | None = None) -> Done:
    """`truth` is what to score against, for a caller that has listed it."""
    if request.truth and truth is None:
        truth = find_truth(absolute(request.truth), config.scans)
    is_listed = request.classes or (LabelStore(request.out).description() or {}).get(
        "classes_listed"
    )
    if request.truth and not is_listed and not classes_of((truth or {}).values()):
        raise UsageError("--truth needs --classes, to name the indices in the ground truth")
    plan = plan_labelling(
        request, config, truth if request.truth else None, reader_for(config.cluster)
    )
    if plan.jobs:
        from bound3d_ray.pipelines.label import run_plan

        with terminal.scene_progress(len(plan.jobs), "Labelling") as on_scene:
            summary = run_plan(plan, config, on_scene)
    else:
        summary = conclude(plan, {}, {}, 0.0)
    terminal.print_summary(summary, plan.run.store.root)
    return _score(summary, request, truth or {})


def train(labels: str, out: str, scenes: list[str], config: Config, restart: bool) -> Summary:
    from bound3d_ray.cluster.train import run_training
    from bound3d_ray.pipelines.train import plan_training

    plan = plan_training(labels, out, scenes, config, restart, reader_for(config.cluster))
    summary, progress = run_training(plan, config.cluster, terminal.scene_progress, terminal.say)
    spent = ", ".join(f"{stage} {seconds:.1f} s" for stage, seconds in progress.seconds.items())
    terminal.say(f"Time on a training worker: {spent}\nModel: {plan.training.store.model}")
    terminal.print_summary(summary, plan.training.store.root)
    return summary


def predict(
    run: str, scans: str, out: str, scenes: str | None, config: Config, rerun: Rerun
) -> Summary:
    from bound3d_ray.cluster.predict import run_prediction
    from bound3d_ray.pipelines.predict import plan_prediction

    plan = plan_prediction(run, scans, out, scenes, config, reader_for(config.cluster), rerun)
    with terminal.scene_progress(len(plan.jobs), "Predicting") as on_scene:
        summary = run_prediction(plan, config, on_scene)
    terminal.print_summary(summary, plan.run.store.root)
    return summary


def data_request(data: DataSettings) -> LabelRequest:
    """The labelling that a config's `data` section describes."""
    return LabelRequest(
        _joined(data.root, data.scans),
        data.clicks if parse_budget(data.clicks) else _joined(data.root, data.clicks),
        f"{data.out}/label",
        below_root(data, data.classes),
        below_root(data, data.train_scenes),
        below_root(data, data.truth),
    )


def below_root(data: DataSettings, path: str | None) -> str | None:
    return path and _joined(data.root, path)


def run_all(config: Config, restart: bool, rerun: Rerun) -> bool:
    data, request = config.data, replace(data_request(config.data), rerun=rerun)
    scenes = below_root(data, data.predict_scenes)
    unseen = replace(request, out=f"{data.out}/predict", scenes=scenes)
    return label_train_predict(request, f"{data.out}/train", unseen, config, restart)


def label_train_predict(
    clicked: LabelRequest, run: str, unseen: LabelRequest, config: Config, restart: bool
) -> bool:
    """Whether no scene failed. One that cannot be labelled is left out of the training."""
    from bound3d_ray.cluster.session import ray_session

    scans = find_scans(absolute(unseen.scans), config.scans, reader_for(config.cluster))
    choose_among(scans, unseen.scenes)  # a wrong list must not wait for the training
    annotated: Annotated = {name: scan for name, scan in scans.items() if scan.labels}
    if unseen.truth:
        annotated = find_truth(absolute(unseen.truth), config.scans)
    elif not (clicked.classes or classes_of(annotated.values())):
        annotated = {}
    with ray_session(config.cluster):
        labelled = label(clicked, config, annotated)
        terminal.say("")
        summary = train(clicked.out, run, labelled.scenes, config, restart)
        trained = _score(summary, replace(clicked, out=run), annotated)
        terminal.say("")
        summary = predict(run, unseen.scans, unseen.out, unseen.scenes, config, unseen.rerun)
    return _score(summary, unseen, annotated).complete and trained.complete and labelled.complete


def _score(summary: Summary, request: LabelRequest, annotated: Annotated) -> Done:
    scenes, failed = sorted(summary.labelled + summary.reused), bool(summary.failures)
    if scored := [scene for scene in scenes if scene in annotated]:
        from bound3d_ray.pipelines.evaluate import evaluate

        result = evaluate(
            request.out, annotated, request.classes, scored, last_reading(request.out)
        )
        terminal.print_evaluation(result)
        failed |= bool(result.failures)
    return Done(scenes, not failed)


def _joined(root: str, path: str) -> str:
    return path if is_remote(path) or path.startswith("~") else posixpath.join(root, path)
