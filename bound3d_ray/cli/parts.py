"""`parts run` and `parts predict`."""

from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from bound3d_ray.cli.options import ConfigFile, Out, Overrides, Restart, Scans, Scenes, Truth

if TYPE_CHECKING:
    from bound3d_ray.parts.run import Collection
    from bound3d_ray.parts.scores import PartScores

app = typer.Typer(name="parts", help="Segment single objects into parts.", no_args_is_help=True)


@app.command("run")
def run_all(
    file: Annotated[str, typer.Argument(metavar="CONFIG", help="YAML file with a `data` section.")],
    restart: Restart = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Train on annotated shapes, then predict and score others. A second run resumes the first."""
    from bound3d_ray.cli.terminal import Terminal
    from bound3d_ray.config.loading import Choices
    from bound3d_ray.parts import run as parts
    from bound3d_ray.pipelines.data_section import below_root, data_request

    settings = Choices.read(file, config, overrides=overrides).over()
    data, request = settings.data, data_request(settings.data)
    known, unseen = (
        parts.Collection.find(request.scans, scenes, request.truth, settings)
        for scenes in (request.scenes, below_root(data, data.predict_scenes))
    )
    model = parts.train(known, request.classes, f"{data.out}/train", settings, restart, Terminal())
    scores = parts.predict(model, unseen, f"{data.out}/predict", settings)
    _conclude(scores, f"{data.out}/predict", known, unseen)


@app.command()
def predict(
    run: Annotated[str, typer.Argument(help="The `train` folder of `parts run`, or its model.")],
    scans: Scans,
    out: Out,
    scenes: Scenes = None,
    truth: Truth = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Label every point of shapes, and score those that have ground truth."""
    from bound3d_ray.config.loading import load_config
    from bound3d_ray.parts import run as parts
    from bound3d_ray.parts.model import PartModel
    from bound3d_ray.training.stored_model import find_model

    settings = load_config(config, overrides or [])
    model = PartModel.read(find_model(run), settings)
    shapes = parts.Collection.find(scans, scenes, truth, settings)
    _conclude(parts.predict(model, shapes, out, settings), out, shapes)


def _conclude(scores: "PartScores | None", out: str, *shapes: "Collection") -> None:
    from bound3d_ray.cli.terminal import print_failures, say
    from bound3d_ray.store.files import absolute

    for note in chain.from_iterable(collection.notes for collection in shapes):
        say(f"Note: {note}")
    say(f"Results: {absolute(out)}")
    failures = {name: cause for each in shapes for name, cause in each.failures.items()}
    if scores:
        for category, miou in scores.categories.items():
            say(f"{category}: mIoU {miou}")
        say(
            f"{scores.shapes} shape(s): instance mIoU {scores.instance_miou}, "
            f"class mIoU {scores.class_miou}"
        )
    print_failures(failures)
    raise typer.Exit(int(bool(failures)))
