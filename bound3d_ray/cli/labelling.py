"""`label` and `evaluate`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from bound3d_ray.cli.options import (
    CLICKS_HELP,
    AsJson,
    Classes,
    ConfigFile,
    KeepRemoved,
    Model,
    Out,
    Overrides,
    Replace,
    Results,
    Scans,
    Scenes,
    Truth,
)

app = typer.Typer()


@app.command()
def label(
    scans: Scans,
    clicks: Annotated[str, typer.Option(help=CLICKS_HELP)],
    out: Out,
    classes: Classes = None,
    scenes: Scenes = None,
    truth: Truth = None,
    keep_removed: KeepRemoved = False,
    replace: Replace = False,
    refit: Annotated[bool, typer.Option("--refit", help="Fit the class model again.")] = False,
    model: Model = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Spread clicks into dense labels. With --truth, score them too."""
    from bound3d_ray import api
    from bound3d_ray.cli.terminal import Terminal, finish, printed

    summary = api.label(
        scans,
        clicks,
        out,
        classes=classes,
        scenes=scenes,
        truth=truth,
        keep_removed=keep_removed,
        replace=replace,
        refit=refit,
        model=model,
        config=config,
        settings=overrides or (),
        observer=Terminal(),
    )
    finish(printed(summary))


@app.command()
def evaluate(
    out: Results,
    truth: Annotated[
        str | None, typer.Option(help="Folder of SCENE/segment.npy, labelled scans, or clicks.")
    ] = None,
    classes: Classes = None,
    scenes: Scenes = None,
    only: Annotated[
        list[str] | None, typer.Option(help="A class to score; repeat it for more. By default all.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Score labels against ground truth."""
    from bound3d_ray import api
    from bound3d_ray.cli import terminal

    result = api.evaluate(
        out,
        truth,
        classes=classes,
        scenes=scenes,
        config=config,
        settings=overrides or (),
        only=only or (),
        observer=terminal.Terminal(),
    )
    if as_json:
        rest = {"failures": result.failures, "unlabelled": result.unlabelled}
        scores = asdict(result.scores) | {"objects": result.objects and asdict(result.objects)}
        if result.of_clicks:
            scores |= {key: None for key in scores if key.startswith(("boundary", "spill"))}
        print(json.dumps(scores | rest))
        terminal.print_failures(result.failures)
    else:
        terminal.print_evaluation(result)
    raise typer.Exit(int(bool(result.failures)))
