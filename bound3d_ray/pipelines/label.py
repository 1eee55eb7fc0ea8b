"""`label`: plans, fits the class model if it must, labels what has changed, and sums up."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack

from bound3d_ray.cluster.choice import open_executor
from bound3d_ray.cluster.costs import gains_from_gpu, scan_seconds
from bound3d_ray.cluster.executor import Executor
from bound3d_ray.cluster.local import LocalExecutor
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import UsageError
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.pipelines.evaluate import truth_classes, with_scores
from bound3d_ray.pipelines.labelling.class_model import ClassModelUpdate
from bound3d_ray.pipelines.labelling.flows import SceneFlows
from bound3d_ray.pipelines.labelling.plan import LabelPlanner, LabelRequest
from bound3d_ray.pipelines.labelling.scene_reading import SceneJob
from bound3d_ray.pipelines.labelling.scene_step import label_scene
from bound3d_ray.pipelines.plan import Plan, conclude
from bound3d_ray.pipelines.summary import Summary
from bound3d_ray.store.files import absolute
from bound3d_ray.store.label_store import LabelStore


def label(
    request: LabelRequest,
    config: Config,
    observer: Observer = SILENT,
    found: Mapping[str, Scan] | None = None,
    truth: Mapping[str, TruthSource] | None = None,
    scores: bool = True,
) -> Summary:
    """`found` are the scans and `truth` is what to score against, if the caller has listed them."""
    if request.truth and truth is None:
        truth = find_truth(absolute(request.truth), config.scans)
    if request.truth and not request.classes and not classes_of((truth or {}).values()):
        truth_classes(None, LabelStore(request.out).description(), [])  # fails before the work
    planner = LabelPlanner(request, config, found, truth if request.truth else None)
    class_model = ClassModelUpdate(planner, config)
    with ExitStack() as open_until_the_end:  # so that Ray starts at most once

        def executor_for(scans: Iterable[Scan]) -> Executor:
            seconds = map(scan_seconds, scans)
            return open_until_the_end.enter_context(open_executor(config, seconds, observer))

        if class_model.reason:
            class_model.fit(executor_for(planner.update.scans.values()))
        if (plan := class_model.plan()).jobs:
            summary = label_planned(plan, executor_for(job.scan for job in plan.jobs), config)
        else:
            summary = conclude(plan, {})
        if not scores:
            return summary
        return with_scores(summary, truth or {}, request.classes, config, observer)


def label_planned(plan: Plan[SceneJob], executor: Executor, config: Config) -> Summary:
    insists = config.workers.device == "cuda"
    if insists and isinstance(executor, LocalExecutor):
        raise UsageError("labelling on a GPU needs Ray; leave out cluster.executor=local")
    large = {job.scan.name for job in plan.jobs if insists or gains_from_gpu(job.scan)}
    with executor.gpu_pool(config.workers, len(large)) as gpus:
        flows = SceneFlows(executor, plan.run, label_scene, config.cluster.views_per_task)
        outcomes = flows.run(plan.jobs, "Labelling", dict.fromkeys(large, gpus))
        return conclude(plan, outcomes, flows.ledgers.rates())
