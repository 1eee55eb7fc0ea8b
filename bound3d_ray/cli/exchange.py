"""`inspect` and `export`: what comes in, and what goes out."""

import json
from dataclasses import asdict
from enum import StrEnum
from typing import Annotated

import typer

from bound3d_ray.cli.options import (
    CLICKS_HELP,
    AsJson,
    Classes,
    ConfigFile,
    Out,
    Overrides,
    Results,
    Scans,
    Scenes,
    Truth,
)

app = typer.Typer()


class Format(StrEnum):
    PLY = "ply"
    LAS = "las"
    LAZ = "laz"
    POINTCEPT = "pointcept"
    SCANNET = "scannet"
    MESH = "mesh"
    BOXES = "boxes"
    MASKS = "masks"


class Colour(StrEnum):
    CLASS = "class"
    SCAN = "scan"


@app.command()
def inspect(
    scans: Scans,
    clicks: Annotated[str | None, typer.Option(help=CLICKS_HELP)] = None,
    classes: Classes = None,
    scenes: Scenes = None,
    truth: Truth = None,
    most: Annotated[int, typer.Option(min=0, help="Scenes to read, evenly spread.")] = 20,
    as_json: AsJson = False,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Say what the scans and clicks hold, and whether views line up with their clouds."""
    from bound3d_ray.cli.findings import print_findings
    from bound3d_ray.cli.terminal import print_failures
    from bound3d_ray.config.loading import load_config
    from bound3d_ray.pipelines.inspect import inspect

    settings = load_config(config, overrides or [])
    findings = inspect(scans, clicks, classes, scenes, truth, most, settings)
    if as_json:
        print(json.dumps(asdict(findings)))
    else:
        print_findings(findings)
    print_failures(findings.failures)
    raise typer.Exit(int(bool(findings.failures)))


@app.command()
def export(
    results: Results,
    out: Out,
    kind: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.PLY,
    colour: Annotated[
        Colour | None,
        typer.Option(help="Of the points in PLY, by default class, and LAS, by default scan."),
    ] = None,
    all_frames: Annotated[
        bool, typer.Option("--all-frames", help="Masks for every frame, not just the keyframes.")
    ] = False,
    scenes: Scenes = None,
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Write labels as clouds, meshes, a table of objects or image masks."""
    from bound3d_ray import api
    from bound3d_ray.cli.terminal import Terminal, print_failures, say

    exported = api.export(
        results,
        out,
        kind.value,
        colour=colour.value if colour else None,
        all_frames=all_frames,
        scenes=scenes,
        config=config,
        settings=overrides or (),
        observer=Terminal(),
    )

    for note in exported.notes:
        say(f"Note: {note}")
    say(f"Scenes: {len(exported.scenes)} exported, {len(exported.failures)} failed")
    say(f"Results: {exported.out}")
    print_failures(exported.failures)
    raise typer.Exit(int(bool(exported.failures)))
