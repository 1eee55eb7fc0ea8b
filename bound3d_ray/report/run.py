"""The work of `report` and `suggest`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from bound3d_ray.cluster.choice import open_executor
from bound3d_ray.cluster.costs import points_memory, points_seconds
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import Failure, InputError, UsageError
from bound3d_ray.formats.click_table import read_rows
from bound3d_ray.report.index import write_index
from bound3d_ray.report.plan import ReportPlan, ReportRequest, plan_report
from bound3d_ray.report.scene_step import report_scene
from bound3d_ray.report.tables import ranked_suggestions, suggestion_table
from bound3d_ray.store import files


def report(request: ReportRequest, config: Config, observer: Observer = SILENT) -> ReportPlan:
    plan = plan_report(request, config)
    for scene, outcome in _draw(plan, config, observer) if plan.jobs else ():
        if isinstance(outcome, Failure):
            plan.failures[scene] = outcome.cause
        else:
            plan.facts[scene] = outcome
    page, estimate, doubtful = write_index(plan)
    drawn = sum(job.record.scene in plan.facts for job in plan.jobs)
    failures = plan.run_failures | plan.failures
    observer.say(f"Scenes: {drawn} drawn, {len(plan.facts) - drawn} reused, {len(failures)} failed")
    if estimate:
        observer.say("Estimated purity: {}% (90% interval {} to {})".format(*estimate))
    observer.say(f"Clicks that look wrong: {doubtful}\nReport: {page}")
    observer.failed(failures)
    return plan


def suggest(
    request: ReportRequest, table: str, total: int | None, config: Config, observer: Observer
) -> ReportPlan:
    _check_replaceable(table := files.absolute(table))
    plan = report(request, config, observer)
    places = ranked_suggestions(plan.facts)[:total]
    files.write_bytes(table, suggestion_table(places))
    observer.say(
        f"{len(places):,} suggestions, best first: {table}\n"
        "The report shows each by its number. Fill in `label` where you can, then run "
        "`bound3d add-clicks`."
    )
    return plan


def _draw(plan: ReportPlan, config: Config, observer: Observer) -> Iterator[tuple[str, Any]]:
    run, jobs = plan.run, plan.jobs
    calls = (SceneCall(job.record.scene, points_memory(job.record.points), (job,)) for job in jobs)
    seconds = (2 * points_seconds(job.record.points) for job in jobs)
    with open_executor(config, seconds, observer, paths=(run.store.root, run.folder)) as executor:
        yield from for_each_scene(executor, "Drawing", partial(report_scene, run), calls, len(jobs))


def _check_replaceable(path: str) -> None:
    if not files.list_files(path):
        return
    try:
        has_answers = any(row.cells["label"] or row.is_pick for row in read_rows(path))
    except InputError:
        has_answers = True
    if has_answers:
        raise UsageError(f"{path}: holds answers or other data; remove it, or choose a new --out")
