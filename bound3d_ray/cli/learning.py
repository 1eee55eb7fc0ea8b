"""`train` and `predict`, and the commands that chain them."""

from typing import Annotated

import typer

from bound3d_ray.cli.options import (
    ConfigFile,
    KeepRemoved,
    Out,
    Overrides,
    Replace,
    Restart,
    Scans,
    Scenes,
)

app = typer.Typer()


@app.command()
def train(
    labels: Annotated[list[str], typer.Argument(help="The results of one `label`, or several.")],
    out: Out,
    scenes: Scenes = None,
    validation: Annotated[
        str | None,
        typer.Option(help="Scenes to keep out and score on: a share such as 0.2, or a list file."),
    ] = None,
    earlier: Annotated[
        str | None, typer.Option("--from", help="An earlier run, or its model, to start from.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="By default one for each GPU, or else one.")
    ] = None,
    restart: Restart = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Train a network on labels, and make them denser. A second run resumes the first."""
    from bound3d_ray import api
    from bound3d_ray.cli.terminal import Terminal, finish, printed

    summary = api.train(
        labels,
        out,
        scenes=scenes,
        validation=validation,
        start_from=earlier,
        workers=workers,
        restart=restart,
        config=config,
        settings=overrides or (),
        observer=Terminal(),
    )
    finish(printed(summary))


@app.command()
def predict(
    run: Annotated[
        str, typer.Argument(help="The results of `train` or its model file, or of `label`.")
    ],
    scans: Scans,
    out: Out,
    scenes: Scenes = None,
    keep_removed: KeepRemoved = False,
    replace: Replace = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Label scans that have no clicks."""
    from bound3d_ray import api
    from bound3d_ray.cli.terminal import Terminal, finish, printed

    summary = api.predict(
        run,
        scans,
        out,
        scenes=scenes,
        keep_removed=keep_removed,
        replace=replace,
        config=config,
        settings=overrides or (),
        observer=Terminal(),
    )
    finish(printed(summary))


@app.command("run")
def run_all(
    file: Annotated[str, typer.Argument(metavar="CONFIG", help="YAML file with a `data` section.")],
    restart: Restart = False,
    keep_removed: KeepRemoved = False,
    replace: Replace = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Label, train, predict and evaluate in one go."""
    from bound3d_ray.cli.terminal import Terminal, finish, printed
    from bound3d_ray.config.loading import Choices
    from bound3d_ray.pipelines.run import run_all
    from bound3d_ray.pipelines.selection import Rerun

    choices = Choices.read(file, config, overrides=overrides)
    rerun = Rerun(keep_removed, replace, choices.names_in("scans"))
    finish(*map(printed, run_all(choices, Terminal(), restart, rerun)))


@app.command()
def demo(out: Out = "bound3d-demo", config: ConfigFile = None, overrides: Overrides = None) -> None:
    """Generate a few furnished rooms, label them, train briefly, and predict another room."""
    from bound3d_ray.cli.terminal import Terminal, finish, printed
    from bound3d_ray.config.loading import load_config
    from bound3d_ray.pipelines.labelling.plan import LabelRequest
    from bound3d_ray.pipelines.predict import PredictRequest
    from bound3d_ray.pipelines.run import label_train_predict
    from bound3d_ray.store.files import absolute
    from bound3d_ray.synthetic.collection import DEMO_SETTINGS, write_demo

    settings, out = load_config(config, overrides or [], DEMO_SETTINGS), absolute(out)
    rooms = f"{out}/generated"
    print(f"Generating rooms in {rooms}", flush=True)
    write_demo(rooms)
    classes, truth = f"{rooms}/classes.txt", f"{rooms}/truth"
    clicked = LabelRequest(f"{rooms}/scans", f"{rooms}/clicks", out, classes, None, truth)
    unseen = PredictRequest(f"{out}/demo-run", f"{rooms}/unseen", f"{out}/demo-prediction")
    finish(*map(printed, label_train_predict(clicked, unseen, settings, Terminal(), restart=True)))
