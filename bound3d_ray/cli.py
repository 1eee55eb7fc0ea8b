"""The `bound3d` command. Each command imports its own work, so that `--help` stays quick."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from bound3d_ray.errors import InputError, UsageError

app = typer.Typer(
    help="Dense, pure labels for indoor scans from about one click per object.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[str, typer.Option(help="Folder or URI for the results.")]
Classes = Annotated[str | None, typer.Option(help="File of class names, one a line.")]
Scenes = Annotated[str | None, typer.Option(help="File of scene names, one a line.")]
Truth = Annotated[str | None, typer.Option(help="Folder of SCENE/segment.npy, or labelled scans.")]
ConfigFile = Annotated[str | None, typer.Option("--config", help="YAML file of settings.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", help="One setting, as key=value.")]


@app.command()
def label(
    scans: Annotated[str, typer.Argument(help="A scan, or a folder of them.")],
    clicks: Annotated[
        str,
        typer.Option(help="A CSV, a folder of SCENE.csv, or a budget: per-object, 20, 0.01%, all."),
    ],
    out: Out,
    classes: Classes = None,
    scenes: Scenes = None,
    truth: Truth = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Spread clicks into dense labels. With --truth, score them too."""
    from bound3d_ray import evaluation
    from bound3d_ray.cluster.label import run_plan
    from bound3d_ray.config import load_config
    from bound3d_ray.formats.truth import find_truth
    from bound3d_ray.labelling.plan import LabelRequest, plan_labelling
    from bound3d_ray.report import terminal
    from bound3d_ray.store.files import absolute

    settings = load_config(config, overrides or [])
    if truth and not classes:
        raise UsageError("--truth needs --classes, to name the indices in the ground truth")
    annotated = set(find_truth(absolute(truth)) if truth else ())
    plan = plan_labelling(LabelRequest(scans, clicks, out, classes, scenes, truth), settings)
    with terminal.scene_progress(len(plan.jobs)) as on_scene:
        summary = run_plan(plan, settings.cluster, on_scene)
    terminal.print_summary(summary, plan.run.store.root)
    failed = bool(summary.failures)
    if scored := sorted(annotated.intersection(summary.labelled + summary.reused)):
        result = evaluation.evaluate(out, truth, classes, scored)
        terminal.print_evaluation(result)
        failed |= bool(result.failures)
    raise typer.Exit(int(failed))


@app.command()
def evaluate(
    out: Annotated[str, typer.Argument(help="The results of `label`.")],
    truth: Truth = None,
    classes: Classes = None,
    scenes: Scenes = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Score labels against ground truth."""
    from bound3d_ray import evaluation
    from bound3d_ray.config import load_config
    from bound3d_ray.formats.name_lists import read_names
    from bound3d_ray.report import terminal
    from bound3d_ray.store.files import absolute

    load_config(config, overrides or [])  # no setting changes a score, but a wrong one is an error
    result = evaluation.evaluate(
        out, truth, classes, read_names(absolute(scenes)) if scenes else None
    )
    if as_json:
        rest = {"failures": result.failures, "unlabelled": result.unlabelled}
        print(json.dumps(asdict(result.scores) | rest))
        terminal.print_failures(result.failures)
    else:
        terminal.print_evaluation(result)
    raise typer.Exit(int(bool(result.failures)))


@app.command()
def demo(out: Out = "bound3d-demo", config: ConfigFile = None, overrides: Overrides = None) -> None:
    """Generate a few furnished rooms, label them and score the labels."""
    from bound3d_ray.config import load_config
    from bound3d_ray.store.files import absolute
    from bound3d_ray.synthetic.collection import write_demo

    load_config(config, overrides or [])
    rooms = f"{absolute(out)}/generated"
    print(f"Generating rooms in {rooms}", flush=True)
    write_demo(rooms)
    scans, clicks, classes, truth = (
        f"{rooms}/{p}" for p in ("scans", "clicks", "classes.txt", "truth")
    )
    label(scans, clicks, out, classes, None, truth, config, overrides)


def main() -> None:
    try:
        app(prog_name="bound3d")
    except (InputError, UsageError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from None
