"""`tune`."""

from typing import Annotated

import typer

from bound3d_ray.cli.options import ConfigFile, Overrides

app = typer.Typer()


@app.command()
def tune(
    file: Annotated[
        str, typer.Argument(metavar="CONFIG", help="YAML file with `data` and `search` sections.")
    ],
    truth: Annotated[
        str | None, typer.Option(help="Ground truth to score on, in place of held-out clicks.")
    ] = None,
    out: Annotated[
        str | None, typer.Option(help="Folder or URI for the results; by default data.out/tune.")
    ] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard an earlier search there.")
    ] = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Search for better settings. A second run resumes the first."""
    from bound3d_ray.cli.terminal import Terminal
    from bound3d_ray.config.loading import Choices
    from bound3d_ray.tuning import search

    settings = Choices.read(file, config, overrides=overrides).over()
    raise typer.Exit(int(not search.tune(settings, truth, out, restart, Terminal())))
