"""What a search does once, before its first trial."""

from dataclasses import replace
from functools import partial
from typing import Any

from bound3d_ray.cluster.observer import Observer
from bound3d_ray.cluster.on_ray import RayExecutor
from bound3d_ray.cluster.resources import Cluster
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import Failure, InputError, UsageError
from bound3d_ray.formats.truth import classes_of
from bound3d_ray.pipelines.labelling.plan import LabelPlanner
from bound3d_ray.pipelines.plan import Run
from bound3d_ray.store.class_model_file import ClassModelReference, StoredClassModel
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.tuning.plan import SearchPlan
from bound3d_ray.tuning.scenes import make_reference
from bound3d_ray.tuning.stages import LabelTrials, NetworkTrials, Scoring, for_scenes
from bound3d_ray.tuning.store import SearchStore

_MOST_AT_ONCE = 8  # trials; with more, the sampler has too few scores to learn from


def prepare(
    plan: SearchPlan, store: SearchStore, failures: dict[str, str], observer: Observer
) -> tuple[LabelTrials | NetworkTrials, int, dict[str, Any]]:
    """The trials, how many run at once, and what they rest on. Adds the scenes that fail."""
    config = replace(plan.config, pictures=False)
    executor = RayExecutor(config.cluster, observer)
    cluster, parallel = executor.cluster, config.search.parallel
    if not plan.trains:
        scoring = _scoring(plan, store, executor, failures)
        trials = LabelTrials(plan, scoring)
        parallel = parallel or max(min(cluster.cpus // len(scoring.jobs), _MOST_AT_ONCE), 1)
        return trials, parallel, {"inputs": _inputs(plan, scoring, [])}

    from bound3d_ray.training.network import check_engine

    check_engine(config.model)
    parallel = 1 if plan.only_predicts() else parallel or 1
    config = _share_of_cluster(config, cluster, parallel)
    scoring = _scoring(plan, store, executor, failures)
    summary = plan.label_for_training(plan.request.out, config, observer)
    failures |= {name: why for name, why in summary.failures.items() if name not in plan.scenes}
    scenes = sorted({*summary.labelled, *summary.reused} - {*plan.scenes})
    if not scenes:
        observer.failed(failures)
        raise UsageError("no labelled scene is left to train on, beside those that are scored")
    scoring = replace(
        scoring, run=_with_classes(scoring.run, scoring.run.classes, list(summary.points_by_class))
    )
    records = LabelStore(plan.request.out).records(scenes)
    inputs = _inputs(plan, scoring, [records[name].fingerprint for name in scenes])
    rests_on = {"inputs": inputs, "workers.count": config.workers.count}
    return NetworkTrials(plan, scoring, store, config, scenes), parallel, rests_on


def _scoring(
    plan: SearchPlan, store: SearchStore, executor: RayExecutor, failures: dict[str, str]
) -> Scoring:
    store.write_scene_list(plan.scenes)
    request = replace(plan.request, out=store.work("boundaries"), scenes=store.scene_list)
    if plan.trains and plan.truth:  # such a scene needs no clicks; drawing one checks its files
        request = replace(request, clicks="1", truth=plan.truth_root)
    planner = LabelPlanner(request, plan.config)
    unclicked, labelling = planner.unclicked(), planner.plan()
    run, draws = (
        replace(labelling.run, class_model=_stored_model(plan)),
        0 if plan.trains else plan.config.search.draws,
    )
    if plan.truth and not request.classes:
        run = _with_classes(run, classes_of(plan.truth.values()) or [], run.classes)
    outcomes = dict[str, Any](labelling.update.failed if labelling.update else {})
    outcomes |= for_scenes(
        executor,
        labelling.jobs,
        partial(make_reference, run),
        lambda job: (job, plan.truth.get(job.scan.name), draws),
    )
    failures |= {
        name: outcome.cause for name, outcome in outcomes.items() if isinstance(outcome, Failure)
    }
    if len(unclicked) < len(outcomes):  # they have nothing to be scored by, which is no fault
        for name in unclicked:
            del failures[name]
    jobs = {job.scan.name: job for job in labelling.jobs if job.scan.name not in failures}
    if not jobs:
        raise InputError(f"no scene can be scored: {failures[min(failures)]}")
    store.write_scene_list(list(jobs))
    ordered = [jobs[name] for name in plan.scenes if name in jobs]
    return Scoring(run, ordered, {name: outcomes[name] for name in jobs})


def _stored_model(plan: SearchPlan) -> ClassModelReference | None:
    """That of the labels in `data.out`, where `run` keeps them, or of that folder itself."""
    out = plan.config.data.out
    for store in () if plan.trains else (LabelStore(f"{out}/label"), LabelStore(out)):
        if stored := StoredClassModel.read(store):
            return stored.reference(store)
    return None


def _with_classes(run: Run, first: list[str], more: list[str]) -> Run:
    return replace(run, classes=list(dict.fromkeys(first + more)))


def _inputs(plan: SearchPlan, scoring: Scoring, trained_on: list[str]) -> str:
    scored = [(job.key.fingerprint, plan.truth.get(job.scan.name)) for job in scoring.jobs]
    model = scoring.run.class_model
    return fingerprint(
        scored, trained_on, plan.truth and scoring.run.classes, model and model.digest
    )


def _share_of_cluster(config: Config, cluster: Cluster, parallel: int) -> Config:
    """Left to itself, each trial's training would ask for all that there is."""
    workers = config.workers
    gpus = cluster.uses_gpus(workers)
    count = workers.count or (max(sum(cluster.amounts("GPU")) // parallel, 1) if gpus else 1)
    workers = replace(workers, count=count)
    share = cluster.worker_share(workers, count * parallel, gpus)
    if parallel > 1:
        workers = replace(workers, cpus=(cpus := max(int(share["CPU"]), 1)))
        cluster.check_room(count * parallel, share | {"CPU": cpus})
    return replace(config, workers=workers, pictures=False)
