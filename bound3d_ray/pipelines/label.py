"""`label`: plans from listings and click files, labels what has changed, and sums up."""

from collections.abc import Mapping
from functools import partial

from bound3d_ray.cluster.choice import open_executor
from bound3d_ray.cluster.costs import scan_seconds
from bound3d_ray.cluster.each_scene import for_each_scene
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.config.loading import Config
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.pipelines.evaluate import truth_classes, with_scores
from bound3d_ray.pipelines.labelling.flows import SceneFlows
from bound3d_ray.pipelines.labelling.plan import LabelRequest, plan_labelling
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
) -> Summary:
    """`found` are the scans and `truth` is what to score against, if the caller has listed them."""
    if request.truth and truth is None:
        truth = find_truth(absolute(request.truth), config.scans)
    if request.truth and not request.classes and not classes_of((truth or {}).values()):
        truth_classes(None, LabelStore(request.out).description(), [])  # fails before the work
    plan = plan_labelling(request, config, found, truth if request.truth else None)
    summary = label_planned(plan, config, observer)
    return with_scores(summary, truth or {}, request.classes, config, observer)


def label_planned(plan: Plan[SceneJob], config: Config, observer: Observer = SILENT) -> Summary:
    run, jobs = plan.run, plan.jobs
    if not jobs:
        return conclude(plan, {})
    with (
        open_executor(config, (scan_seconds(job.scan) for job in jobs), observer) as executor,
        executor.gpu_pool(config.workers, len(jobs)) as gpus,
    ):
        flows = SceneFlows(executor, run, gpus, config.cluster.views_per_task)
        step, calls = partial(label_scene, run), flows.calls(jobs)
        outcomes = for_each_scene(executor, "Labelling", step, calls, len(jobs), run.store.fence)
        return conclude(plan, dict(outcomes), flows.ledgers.rates())
