"""The `tune` command's work, from the plan to the results."""

from dataclasses import replace

from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.loading import Config
from bound3d_ray.pipelines.data_section import below_root, data_request
from bound3d_ray.tuning.plan import SearchPlan, plan_search
from bound3d_ray.tuning.plot import draw_search
from bound3d_ray.tuning.preparation import prepare
from bound3d_ray.tuning.ray_tune import run_trials
from bound3d_ray.tuning.results import summary_lines, write_results
from bound3d_ray.tuning.store import SearchStore
from bound3d_ray.tuning.study import Study


def tune(
    config: Config, truth: str | None, out: str | None, restart: bool, observer: Observer = SILENT
) -> bool:
    """Whether the search came to its end with no scene or trial failed."""
    data, store = config.data, SearchStore(out or f"{config.data.out}/tune")
    request = replace(data_request(data), out=store.work("label"))
    validation = below_root(data, config.search.validation_scenes)
    plan = plan_search(config, replace(request, truth=request.truth or truth), validation, truth)
    failures: dict[str, str] = {}
    if restart:
        store.discard()
    store.check_comparable(plan.identity())
    store.take_over()
    if not store.has_trials():
        store.describe_search(config, plan.identity())
    with ray_session(config.cluster):
        trials, parallel, inputs = prepare(plan, store, failures, observer)
        observer.failed(failures)
        store.check_comparable(identity := plan.identity() | inputs)
        store.describe_search(config, identity)

        study = Study(plan, store, len(trials.stages()), observer.say)
        observer.say(
            f"Scoring on {identity['score']} in {len(trials.scoring.jobs)} scene(s): "
            f"{study.remaining()} trial(s) to run, {parallel} at a time"
        )
        if model := trials.scoring.run.class_model:
            observer.say(f"Every trial uses the class model in {model.root}")
        if study.remaining():
            run_trials(study, trials.begin, parallel)
    return _report(plan, store, study, observer) and not failures


def _report(plan: SearchPlan, store: SearchStore, study: Study, observer: Observer) -> bool:
    write_results(store, plan, study.trials)
    states = {trial.state for trial in study.trials}
    if "finished" in states:
        store.write("trials.png", draw_search(plan, study.trials))
    for line in summary_lines(plan, study.trials):
        observer.say(line)
    unfinished = "running" in states or study.remaining() > 0
    if study.exhausted:
        observer.say("Note: the space has no other settings left to try")
    if study.is_hopeless():
        observer.say("The search gave up, since no trial could be scored")
    elif unfinished:
        observer.say("The search was interrupted; the same command resumes it")
    observer.say(f"Results: {store.root}")
    if "finished" in states:
        observer.say(f"Use the best settings with: --config {store.root}/best.yaml")
    return not unfinished and "failed" not in states
