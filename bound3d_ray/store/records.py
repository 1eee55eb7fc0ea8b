"""A scene's record, and the index that spares a bucket one request for each."""

import gzip
import io
import json
import sys
import zlib
from dataclasses import dataclass, field, fields
from typing import Any

from bound3d_ray.scene import NONE, Axes


@dataclass(frozen=True, slots=True)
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
    unwanted: int = 0  # points that have no label since they belong to `none`
    arrival_rates: list[float] = field(default_factory=list)
    keyframes: int = 0
    lost_frames: int = 0
    reused_boundaries: bool = False
    seconds: dict[str, float] = field(default_factory=dict)
    unit: float = 1.0  # of the positions in the label file, in metres
    up: str = "z"
    estimated_purity: float | None = None  # 0 to 1; a network's labels have none
    # Records from before 0.4 lack these six, until the next run on their scans.
    labels_checksum: int | None = None  # CRC-32
    labels_version: str = ""  # while the file has this one, its checksum needs no check
    scan_version: str = ""  # a fingerprint of the scan's files and settings
    recipe: str = ""  # a fingerprint of all else that shaped the labels
    reading: dict[str, Any] | None = None  # the `scans` settings that are not the defaults
    judged_by: str | None = None  # a fingerprint of the scorer and the class model, if any
    noise: float | None = None  # in metres; without it, the nodes are those from before 0.4
    samples: int = 0  # points on a mesh's faces, whose labels are in surfaces/
    objects: dict[str, int] | None = None  # by class; label files from before 0.5 have none
    corrects: bool = False  # whether its clicks mend a model's labels
    clicked_views: list[str] = field(default_factory=list)
    # Only the index has these two.
    etag: str = field(default="", compare=False)  # of the record's own file
    stamp: str = field(default="", compare=False)  # like `fingerprint`, but from listings alone

    def clicked(self) -> list[str]:
        """The labels of its clicks, since a scene with clicks gets no others."""
        return [*self.labelled, *[NONE] * bool(self.unwanted)] if self.clicks else []

    def axes(self) -> Axes:
        return Axes(self.unit, self.up)

    def __reduce__(self) -> tuple[Any, ...]:
        """A record from a task shares its names too."""
        return decode_record, (_index_line(self),)


_ALL = [column.name for column in fields(SceneRecord)]
_IN_FILE = [column.name for column in fields(SceneRecord) if column.compare]
_DAMAGED = OSError, EOFError, zlib.error


def encode_record(record: SceneRecord) -> bytes:
    return json.dumps({name: getattr(record, name) for name in _IN_FILE}, indent=1).encode()


def decode_record(data: bytes) -> SceneRecord | None:
    try:
        return SceneRecord(**json.loads(data, object_pairs_hook=_with_shared_names))
    except (ValueError, TypeError):
        return None  # the scene is labelled again


def _with_shared_names(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Each record would otherwise hold its own copy of the names of all classes and stages."""
    return {sys.intern(name): value for name, value in pairs}


def decode_index(data: bytes) -> dict[str, SceneRecord]:
    try:
        with gzip.open(io.BytesIO(data)) as lines:
            return {record.scene: record for record in map(decode_record, lines) if record}
    except _DAMAGED:
        return {}  # the records themselves are read


def updated_index(data: bytes, records: list[SceneRecord]) -> bytes | None:
    """None if it has them all. It goes line by line, so the other records are never in memory."""
    due, stream = {record.scene: record for record in records}, io.BytesIO()
    with gzip.open(io.BytesIO(data)) as lines, gzip.open(stream, "wb", compresslevel=1) as kept:
        try:
            for line in lines:
                if known := decode_record(line):
                    latest = due.get(known.scene, known)
                    if (latest.etag, latest.stamp) == (known.etag, known.stamp):
                        due.pop(known.scene, None)
                        kept.write(line)
        except _DAMAGED:
            return updated_index(b"", records)
        kept.writelines(map(_index_line, due.values()))
    return stream.getvalue() if due else None


def _index_line(record: SceneRecord) -> bytes:
    return json.dumps({name: getattr(record, name) for name in _ALL}).encode() + b"\n"
