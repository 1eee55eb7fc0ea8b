"""The `bound3d` command. Each subcommand imports its own work, so that `--help` stays quick."""

import atexit
import gc
from typing import Annotated

import typer

from bound3d_ray import __version__
from bound3d_ray.cli import exchange, labelling, learning, parts, review, tune
from bound3d_ray.errors import InputError, RunStoppedError, TrainingError, UsageError

app = typer.Typer(
    help="Dense labels and a segmentation network from about one click per object.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (labelling, review, exchange, learning, parts, tune):
    app.add_typer(group.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"bound3d {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    from bound3d_ray.cluster.process import keep_freed_memory

    keep_freed_memory()
    gc.set_threshold(20_000)  # the imports make a million objects, and next to no garbage
    atexit.register(gc.freeze)  # nor is there any need to search it at the end


def main() -> None:
    try:
        app(prog_name="bound3d")
    except (InputError, UsageError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from None
    except TrainingError as error:
        typer.echo(f"Error: training stopped: {error}", err=True)
        raise SystemExit(1) from None
    except RunStoppedError as error:
        typer.echo(f"Error: {error}", err=True)
        raise SystemExit(error.exit_status) from None
