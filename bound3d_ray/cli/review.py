"""`report`, `suggest`, `add-clicks` and `annotate`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from bound3d_ray.cli.options import Classes, ConfigFile, Model, Overrides, Scans, Scenes, Truth

if TYPE_CHECKING:
    from bound3d_ray.config.loading import Config

app = typer.Typer()

Results = Annotated[str, typer.Argument(help="The results of `label`, `train` or `predict`.")]
Folder = Annotated[
    str | None, typer.Option("--report", help="Folder for the report; by default OUT/report.")
]
ClickFiles = Annotated[
    str, typer.Option(help="Folder of SCENE.csv, or one CSV. It need not exist yet.")
]


@app.command()
def report(
    out: Results,
    truth: Truth = None,
    classes: Classes = None,
    folder: Folder = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Write pages that show the labels, and how far to trust them."""
    from bound3d_ray.cli.terminal import Terminal
    from bound3d_ray.report import run
    from bound3d_ray.report.plan import ReportRequest

    request = replace(
        ReportRequest(out, folder=folder).as_last_made(), truth=truth, classes=classes
    )
    raise typer.Exit(
        int(bool(run.report(request, _config(out, config, overrides), Terminal()).failures))
    )


@app.command()
def suggest(
    out: Results,
    table: Annotated[str, typer.Option("--out", help="The CSV to write.")] = "suggestions.csv",
    per_scene: Annotated[
        int | None, typer.Option(min=1, max=100, help="Clicks for each scene; at first 10.")
    ] = None,
    total: Annotated[int | None, typer.Option(min=1, help="Keep only so many of the best.")] = None,
    folder: Folder = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """List where one more click would help most, as a CSV to fill in. Updates the report."""
    from bound3d_ray.cli.terminal import Terminal
    from bound3d_ray.report import run
    from bound3d_ray.report.plan import ReportRequest

    request = ReportRequest(out, folder=folder).as_last_made()
    request = replace(request, suggestions=per_scene or request.suggestions)
    plan = run.suggest(request, table, total, _config(out, config, overrides), Terminal())
    raise typer.Exit(int(bool(plan.failures)))


@app.command()
def add_clicks(
    scans: Scans,
    table: Annotated[str, typer.Argument(help="The CSV from `suggest`, with labels filled in.")],
    clicks: ClickFiles = "clicks",
    classes: Classes = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Add the answers in a CSV to the click files."""
    from bound3d_ray.annotation.answers import add_answers
    from bound3d_ray.cli.terminal import Terminal
    from bound3d_ray.config.loading import load_config

    settings, terminal = load_config(config, overrides or []), Terminal()
    terminal.failed(left_out := add_answers(scans, table, clicks, classes, settings, terminal))
    raise typer.Exit(int(bool(left_out)))


@app.command()
def annotate(
    scans: Scans,
    clicks: ClickFiles = "clicks",
    classes: Classes = None,
    scenes: Scenes = None,
    labels: Annotated[
        str | None,
        typer.Option(help="The results of `label`: for their settings, class model and ranking."),
    ] = None,
    model: Model = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The first port to try.")] = 8080,
    browser: Annotated[bool, typer.Option(help="Whether to open the page.")] = True,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Click in a 3D view in the browser, and watch the labels spread."""
    from bound3d_ray.annotation.run import AnnotateRequest, annotate
    from bound3d_ray.cli.terminal import Terminal

    request = AnnotateRequest(scans, clicks, classes, scenes, labels, model)
    annotate(request, _config(labels, config, overrides, model), port, browser, Terminal())


def _config(
    out: str | None, path: str | None, overrides: list[str] | None, model: str | None = None
) -> "Config":
    """The settings that the results were made with lie beneath, but for where they were made."""
    from bound3d_ray.config.loading import load_config, part_of
    from bound3d_ray.pipelines.prediction.predictor import model_settings
    from bound3d_ray.settings import Settings
    from bound3d_ray.store.files import absolute, list_files

    base = {}
    if out and list_files(stored := f"{absolute(out)}/config.yaml"):
        earlier = load_config(stored)
        base = asdict(part_of(earlier, Settings)) | {"scans": asdict(earlier.scans)}
    return load_config(path, overrides or [], base | model_settings(model))
