"""The arguments that several commands share."""

from typing import Annotated

import typer

CLICKS_HELP = (
    "A CSV, a folder of SCENE.csv or of CloudCompare's point lists, field:NAME, "
    "ScanNet's points20, or a budget: per-object, 20, 0.01%, all."
)

Scans = Annotated[str, typer.Argument(help="A scan, or a folder of them.")]
Results = Annotated[str, typer.Argument(help="The results of `label`, `train` or `predict`.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
Out = Annotated[str, typer.Option(help="Folder or URI for the results.")]
Classes = Annotated[str | None, typer.Option(help="File of class names, one a line.")]
Scenes = Annotated[str | None, typer.Option(help="File of scene names, one a line.")]
Truth = Annotated[str | None, typer.Option(help="Folder of SCENE/segment.npy, or labelled scans.")]
Restart = Annotated[bool, typer.Option("--restart", help="Discard an earlier training there.")]
ConfigFile = Annotated[str | None, typer.Option("--config", help="YAML file of settings.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", help="One setting, as key=value.")]
KeepRemoved = Annotated[
    bool, typer.Option("--keep-removed", help="Keep the scenes whose scans have left SCANS.")
]
Replace = Annotated[
    bool, typer.Option("--replace", help="Let a scan take the name of another collection's scene.")
]
Model = Annotated[
    str | None, typer.Option(help="A trained run: start from its predictions, and correct them.")
]
