"""The label files of `label`, `train` or `predict`. docs/results.md describes each."""

import hashlib
import io
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.scene import Axes, Cloud
from bound3d_ray.store import files

FORMAT_VERSION = 1
ALGORITHM_VERSION = 1  # raise it whenever the same input would give other boundaries or labels

_SUFFIXES = {"labels": ".parquet", "boundaries": ".npz", "pictures": ".png", "records": ".json"}


def fingerprint(*parts: object) -> str:
    """A digest of plain values, tuples and dataclasses."""
    text = json.dumps([ALGORITHM_VERSION, *parts], default=asdict, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class SceneRecord:
    """Written last, so that it vouches for the scene's other files."""

    scene: str
    fingerprint: str
    scan: str
    points: int
    skipped_points: int
    notes: list[str]
    labels_bytes: int = 0
    clicks: int = 0
    labelled: dict[str, int] = field(default_factory=dict)  # points by class
    arrival_rates: list[float] = field(default_factory=list)
    keyframes: int = 0
    lost_frames: int = 0
    reused_boundaries: bool = False
    seconds: dict[str, float] = field(default_factory=dict)
    unit: float = 1.0  # of the positions in the label file, in metres
    up: str = "z"

    def axes(self) -> Axes:
        return Axes(self.unit, self.up)


class StoredBoundaries(NamedTuple):
    boundaries: Boundaries
    fused: Cloud | None  # the cloud, for a scene that came as frames alone


class LabelStore:
    command = "label"
    _other_files: tuple[str, ...] = ("config.yaml", "summary.json")

    def __init__(self, root: str) -> None:
        self.root = files.absolute(root)

    def path(self, kind: str, scene: str) -> str:
        return f"{self.root}/{kind}/{scene}{_SUFFIXES[kind]}"

    def listing(self, kind: str) -> dict[str, files.Entry]:
        """The files of one kind, by scene."""
        suffix, found = _SUFFIXES[kind], files.list_files(f"{self.root}/{kind}")
        return {name.removesuffix(suffix): found[name] for name in found if name.endswith(suffix)}

    def description(self) -> dict[str, Any] | None:
        """What run.json says, if this is a store."""
        path = f"{self.root}/run.json"
        if not files.list_files(path):
            return None
        try:
            description: dict[str, Any] = {"command": "label"} | json.loads(files.read_text(path))
            newer = description["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path}: not the description of a label store") from error
        if newer:
            raise UsageError(f"{path}: written by a later release; upgrade bound3d_ray to open it")
        return description

    def earlier_run(self) -> dict[str, Any] | None:
        """The description, after checking that writing here would destroy nobody else's files."""
        earlier = self.description()
        if earlier is None:
            for name in (*_SUFFIXES, *self._other_files):
                if files.list_files(f"{self.root}/{name}"):
                    raise UsageError(
                        f"{self.root}: holds another program's `{name}`; choose a new --out"
                    )
        elif earlier["command"] != self.command:
            raise UsageError(
                f"{self.root}: holds the results of `{earlier['command']}`; choose a new --out"
            )
        return earlier

    def open_for_writing(
        self, classes: list[str], listed: bool, config: str, **more: object
    ) -> list[str]:
        """Describes the run, and returns the classes: those listed, or all ever clicked."""
        if (earlier := self.earlier_run()) and not listed:
            classes = sorted({*classes, *earlier["classes"]})
        description = {
            "format_version": FORMAT_VERSION,
            "command": self.command,
            "classes": classes,
            "classes_listed": listed,
            **more,
        }
        self.write_json("run.json", description)
        files.write_bytes(f"{self.root}/config.yaml", config.encode())
        return classes

    def write_json(self, name: str, content: object) -> None:
        files.write_bytes(f"{self.root}/{name}", json.dumps(content, indent=1).encode())

    def records(self, scenes: Iterable[str]) -> dict[str, SceneRecord]:
        """The records of those of `scenes` whose labels are there as they were written."""
        labels = self.listing("labels")
        complete = sorted(labels.keys() & self.listing("records").keys() & set(scenes))
        records = zip(complete, files.concurrently(self.record, complete, self.root), strict=True)
        return {name: r for name, r in records if r and r.labels_bytes == labels[name].size}

    def record(self, scene: str) -> SceneRecord | None:
        data = files.read_bytes(self.path("records", scene))
        try:
            return SceneRecord(**json.loads(data))
        except (ValueError, TypeError):
            return None  # the scene is labelled again

    def write_labels(self, scene: str, table: bytes, picture: bytes | None) -> None:
        # Withdrawn first, or a crash could leave the old record vouching for the new labels.
        files.remove(self.path("records", scene))
        files.write_bytes(self.path("labels", scene), table)
        if picture is None:
            files.remove(self.path("pictures", scene))
        else:
            files.write_bytes(self.path("pictures", scene), picture)

    def write_record(self, record: SceneRecord) -> None:
        self.write_json(f"records/{record.scene}.json", asdict(record))

    def write_boundaries(self, scene: str, key: str, stored: StoredBoundaries) -> None:
        arrays: dict[str, Any] = {"fingerprint": key, **stored.boundaries._asdict()}
        if stored.fused:
            arrays |= {"fused_coord": stored.fused.coord, "fused_colour": stored.fused.colour}
        stream = io.BytesIO()
        np.savez(stream, **arrays)
        files.write_bytes(self.path("boundaries", scene), stream.getvalue())

    def has_boundaries(self, scene: str, key: str) -> bool:
        """Whether the scene's boundaries are from the same input. It fetches their key alone."""
        try:
            with files.reading(self.path("boundaries", scene)) as stream:
                return bool(np.load(stream)["fingerprint"] == key)
        except InputError:
            return False

    def read_boundaries(self, scene: str, key: str | None) -> StoredBoundaries | None:
        """The scene's boundaries, if they are whole and, given a `key`, from the same input."""
        try:
            arrays = np.load(io.BytesIO(files.read_bytes(self.path("boundaries", scene))))
            if key and arrays["fingerprint"] != key:
                return None
            fused = (
                Cloud(arrays["fused_coord"], arrays["fused_colour"])
                if "fused_coord" in arrays
                else None
            )
            return StoredBoundaries(
                Boundaries(*(arrays[name] for name in Boundaries._fields)), fused
            )
        except (InputError, BadZipFile, EOFError, KeyError, ValueError):
            return None
