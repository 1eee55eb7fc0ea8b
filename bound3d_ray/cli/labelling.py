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
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Spread clicks into dense labels. With --truth, score them too."""
    from bound3d_ray.config.loading import Choices
    from bound3d_ray.pipelines import run as steps
    from bound3d_ray.pipelines.labelling.plan import LabelRequest
    from bound3d_ray.pipelines.store_update import Rerun

    choices = Choices.read(config, overrides=overrides)
    rerun = Rerun(keep_removed, replace, choices.names_in("scans"))
    request = LabelRequest(scans, clicks, out, classes, scenes, truth, rerun)
    raise typer.Exit(int(not steps.label(request, choices.over()).complete))


@app.command()
def evaluate(
    out: Results,
    truth: Truth = None,
    classes: Classes = None,
    scenes: Scenes = None,
    as_json: AsJson = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Score labels against ground truth."""
    from bound3d_ray.cli import terminal
    from bound3d_ray.config.loading import load_config
    from bound3d_ray.formats.name_lists import read_names
    from bound3d_ray.pipelines import evaluate as evaluation
    from bound3d_ray.store.files import absolute

    reading = load_config(config, overrides or [], evaluation.stored_reading(out)).scans
    names = read_names(absolute(scenes)) if scenes else None
    result = evaluation.evaluate(out, truth, classes, names, reading, scenes or "")
    if as_json:
        rest = {"failures": result.failures, "unlabelled": result.unlabelled}
        print(json.dumps(asdict(result.scores) | rest))
        terminal.print_failures(result.failures)
    else:
        terminal.print_evaluation(result)
    raise typer.Exit(int(bool(result.failures)))
