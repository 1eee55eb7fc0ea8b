"""The work of `report` and `suggest`. Each step prints its results."""

from bound3d_ray.cli import terminal
from bound3d_ray.cluster.report import draw_scenes
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.click_table import read_rows
from bound3d_ray.pipelines.labelling.jobs import Failure
from bound3d_ray.report.index import write_index
from bound3d_ray.report.plan import ReportRequest, Survey, plan_report
from bound3d_ray.report.tables import ranked_suggestions, suggestion_table
from bound3d_ray.store import files


def report(request: ReportRequest, config: Config) -> Survey:
    survey = plan_report(request, config)
    with terminal.scene_progress(len(survey.jobs), "Drawing") as on_scene:
        for scene, outcome in draw_scenes(survey.jobs, survey.run, config.cluster):
            if isinstance(outcome, Failure):
                survey.failures[scene] = outcome.cause
            else:
                survey.facts[scene] = outcome
            on_scene(scene)
    page, estimate, doubtful = write_index(survey)
    drawn = len(survey.jobs) - len(survey.failures)
    failures = survey.run_failures | survey.failures
    terminal.say(
        f"Scenes: {drawn} drawn, {len(survey.facts) - drawn} reused, {len(failures)} failed"
    )
    if estimate:
        terminal.say("Estimated purity: {}% (90% interval {} to {})".format(*estimate))
    terminal.say(f"Clicks that look wrong: {doubtful}\nReport: {page}")
    terminal.print_failures(failures)
    return survey


def suggest(request: ReportRequest, table: str, total: int | None, config: Config) -> Survey:
    _check_replaceable(table := files.absolute(table))
    survey = report(request, config)
    places = ranked_suggestions(survey.facts)[:total]
    files.write_bytes(table, suggestion_table(places))
    terminal.say(
        f"{len(places):,} suggestions, best first: {table}\n"
        "The report shows each by its number. Fill in `label` where you can, then run "
        "`bound3d add-clicks`."
    )
    return survey


def _check_replaceable(path: str) -> None:
    if not files.list_files(path):
        return
    try:
        has_answers = any(row.cells["label"] or row.is_pick for row in read_rows(path))
    except InputError:
        has_answers = True
    if has_answers:
        raise UsageError(f"{path}: holds answers or other data; remove it, or choose a new --out")
