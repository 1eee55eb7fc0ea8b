"""The work of `report` and `suggest`. Each step prints its results."""

from bound3d_ray.cli import terminal
from bound3d_ray.cluster.report import draw_scenes
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.click_table import read_rows
from bound3d_ray.pipelines.labelling.jobs import Failure
from bound3d_ray.report.index import write_index
from bound3d_ray.report.plan import ReportPlan, ReportRequest, plan_report
from bound3d_ray.report.tables import ranked_suggestions, suggestion_table
from bound3d_ray.store import files


def report(request: ReportRequest, config: Config) -> ReportPlan:
    plan = plan_report(request, config)
    with terminal.scene_progress(len(plan.jobs), "Drawing") as on_scene:
        for scene, outcome in draw_scenes(plan.jobs, plan.run, config.cluster):
            if isinstance(outcome, Failure):
                plan.failures[scene] = outcome.cause
            else:
                plan.facts[scene] = outcome
            on_scene(scene)
    page, estimate, doubtful = write_index(plan)
    drawn = len(plan.jobs) - len(plan.failures)
    failures = plan.run_failures | plan.failures
    terminal.say(f"Scenes: {drawn} drawn, {len(plan.facts) - drawn} reused, {len(failures)} failed")
    if estimate:
        terminal.say("Estimated purity: {}% (90% interval {} to {})".format(*estimate))
    terminal.say(f"Clicks that look wrong: {doubtful}\nReport: {page}")
    terminal.print_failures(failures)
    return plan


def suggest(request: ReportRequest, table: str, total: int | None, config: Config) -> ReportPlan:
    _check_replaceable(table := files.absolute(table))
    plan = report(request, config)
    places = ranked_suggestions(plan.facts)[:total]
    files.write_bytes(table, suggestion_table(places))
    terminal.say(
        f"{len(places):,} suggestions, best first: {table}\n"
        "The report shows each by its number. Fill in `label` where you can, then run "
        "`bound3d add-clicks`."
    )
    return plan


def _check_replaceable(path: str) -> None:
    if not files.list_files(path):
        return
    try:
        has_answers = any(row.cells["label"] or row.is_pick for row in read_rows(path))
    except InputError:
        has_answers = True
    if has_answers:
        raise UsageError(f"{path}: holds answers or other data; remove it, or choose a new --out")
