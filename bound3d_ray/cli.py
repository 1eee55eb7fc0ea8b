"""The `bound3d` command. Each command imports its own work, so that `--help` stays quick."""

import json
from dataclasses import asdict, replace
from typing import Annotated

import typer

from bound3d_ray.errors import InputError, TrainingError, UsageError

app = typer.Typer(
    help="Dense labels and a segmentation network from about one click per object.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Scans = Annotated[str, typer.Argument(help="A scan, or a folder of them.")]
Out = Annotated[str, typer.Option(help="Folder or URI for the results.")]
Classes = Annotated[str | None, typer.Option(help="File of class names, one a line.")]
Scenes = Annotated[str | None, typer.Option(help="File of scene names, one a line.")]
Truth = Annotated[str | None, typer.Option(help="Folder of SCENE/segment.npy, or labelled scans.")]
Restart = Annotated[bool, typer.Option("--restart", help="Discard an earlier training there.")]
ConfigFile = Annotated[str | None, typer.Option("--config", help="YAML file of settings.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", help="One setting, as key=value.")]


@app.command()
def label(
    scans: Scans,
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
    from bound3d_ray import steps
    from bound3d_ray.config import load_config
    from bound3d_ray.labelling.plan import LabelRequest

    request = LabelRequest(scans, clicks, out, classes, scenes, truth)
    raise typer.Exit(int(not steps.label(request, load_config(config, overrides or [])).complete))


@app.command()
def train(
    labels: Annotated[str, typer.Argument(help="The results of `label`.")],
    out: Out,
    scenes: Scenes = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="By default one for each GPU, or else one.")
    ] = None,
    restart: Restart = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Train a network on labels, and make them denser. A second run resumes the first."""
    from bound3d_ray import steps
    from bound3d_ray.learning.plan import choose_scenes, training_config

    chosen = [*(overrides or []), *([f"workers.count={workers}"] if workers else [])]
    settings = training_config(labels, config, chosen)
    summary = steps.train(labels, out, choose_scenes(labels, scenes), settings, restart)
    raise typer.Exit(int(bool(summary.failures)))


@app.command()
def predict(
    run: Annotated[str, typer.Argument(help="The results of `train`, or its model file.")],
    scans: Scans,
    out: Out,
    scenes: Scenes = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Label every point of scans that have no clicks."""
    from bound3d_ray import steps
    from bound3d_ray.config import load_config
    from bound3d_ray.segmenter import StoredModel, find_model

    settings = load_config(config, overrides or [], StoredModel.read(find_model(run)).defaults())
    raise typer.Exit(int(bool(steps.predict(run, scans, out, scenes, settings).failures)))


@app.command("run")
def run_all(
    file: Annotated[str, typer.Argument(metavar="CONFIG", help="YAML file with a `data` section.")],
    restart: Restart = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Label, train, predict and evaluate in one go."""
    from bound3d_ray import steps
    from bound3d_ray.config import load_config

    first = asdict(load_config(file)) if config else None
    settings = load_config(config or file, overrides or [], first)
    raise typer.Exit(int(not steps.run_all(settings, restart)))


@app.command()
def evaluate(
    out: Annotated[str, typer.Argument(help="The results of `label`, `train` or `predict`.")],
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
    """Generate a few furnished rooms, label them, train briefly, and predict another room."""
    from bound3d_ray import steps
    from bound3d_ray.config import load_config
    from bound3d_ray.labelling.plan import LabelRequest
    from bound3d_ray.store.files import absolute
    from bound3d_ray.synthetic.collection import DEMO_SETTINGS, write_demo

    settings, out = load_config(config, overrides or [], DEMO_SETTINGS), absolute(out)
    rooms = f"{out}/generated"
    print(f"Generating rooms in {rooms}", flush=True)
    write_demo(rooms)
    classes, truth = f"{rooms}/classes.txt", f"{rooms}/truth"
    clicked = LabelRequest(f"{rooms}/scans", f"{rooms}/clicks", out, classes, None, truth)
    unseen = replace(clicked, scans=f"{rooms}/unseen", out=f"{out}/demo-prediction")
    done = steps.label_train_predict(clicked, f"{out}/demo-run", unseen, settings, restart=True)
    raise typer.Exit(int(not done))


def main() -> None:
    try:
        app(prog_name="bound3d")
    except (InputError, UsageError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from None
    except TrainingError as error:
        typer.echo(f"Error: training stopped: {error}", err=True)
        raise SystemExit(1) from None
