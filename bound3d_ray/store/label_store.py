"""The label files of `label`, `train` or `predict`. docs/results.md describes each."""

import hashlib
import io
import json
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from bound3d_ray.boundaries.find import Boundaries
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.scene import Cloud
from bound3d_ray.store import files
from bound3d_ray.store.fence import Fence
from bound3d_ray.store.records import SceneRecord as SceneRecord
from bound3d_ray.store.records import decode_index, decode_record, encode_index, encode_record

FORMAT_VERSION = 1
ALGORITHM_VERSION = 1  # raise it whenever the same input would give other boundaries or labels

_SUFFIXES = {"labels": ".parquet", "boundaries": ".npz", "pictures": ".png", "records": ".json"}


def fingerprint(*parts: object) -> str:
    """A digest of plain values, tuples and dataclasses."""
    text = json.dumps([ALGORITHM_VERSION, *parts], default=_members, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def _members(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(value)}


class StoredBoundaries(NamedTuple):
    boundaries: Boundaries
    fused: Cloud | None  # the cloud, for a scene that came as frames alone


class LabelStore:
    command = "label"
    _other_files: tuple[str, ...] = ("config.yaml", "summary.json")

    def __init__(self, root: str) -> None:
        self.root = files.absolute(root)
        self.fence = Fence(self.root)
        self.index = f"{self.root}/records.jsonl.gz"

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

    def take_over(self) -> None:
        """Stops any run that is writing here. What is read afterwards stays as it is."""
        if not self.fence.token:
            self.earlier_run()
            self.fence = Fence.take(self.root)

    def open_for_writing(
        self, classes: list[str], listed: bool, config: str, **more: object
    ) -> list[str]:
        """Describes the run, and returns the classes: those listed, or all ever clicked."""
        self.take_over()
        if not listed and (earlier := self.description()):
            classes = sorted({*classes, *earlier["classes"]})
        description = {
            "format_version": FORMAT_VERSION,
            "command": self.command,
            "classes": classes,
            "classes_listed": listed,
            **more,
        }
        self.write_json("run.json", description)
        self.fence.write(f"{self.root}/config.yaml", config.encode())
        return classes

    def write_json(self, name: str, content: object) -> None:
        self.fence.write(f"{self.root}/{name}", json.dumps(content, indent=1).encode())

    def records(
        self, scenes: Iterable[str], *kinds: str, spread: files.Spread = files.concurrently
    ) -> dict[str, SceneRecord]:
        """For those of `scenes` that have their labels as written, and a file of all `kinds`."""
        labels, listed, *others = files.concurrently(
            self.listing, ("labels", "records", *kinds), self.root
        )
        if self.fence.token:  # they would vouch for the labels that this run has yet to create
            orphans = [listed[name].path for name in listed.keys() - labels.keys()]
            files.concurrently(self.fence.remove, orphans, self.root)
        complete, known = sorted(set(scenes).intersection(labels, listed, *others)), self._indexed()
        unread = [n for n in complete if n not in known or known[n].etag != listed[n].version]
        for name, record in zip(unread, spread(self.record, unread, self.root), strict=True):
            known.pop(name, None)
            if record:
                known[name] = replace(record, etag=listed[name].version)
        return {
            n: known[n] for n in complete if n in known and known[n].labels_bytes == labels[n].size
        }

    def complete_record(self, scene: str, *kinds: str) -> SceneRecord | None:
        """What `records` would give for one scene, without listing the whole store."""
        paths = (self.path(kind, scene) for kind in ("labels", "records", *kinds))
        labels, *others = (files.list_files(path).get("") for path in paths)
        record = self.record(scene) if labels and all(others) else None
        return record if record and labels and record.labels_bytes == labels.size else None

    def record(self, scene: str) -> SceneRecord | None:
        return decode_record(files.read_bytes(self.path("records", scene)))

    def update_index(self, records: list[SceneRecord]) -> None:
        if not (records and files.bucket_of(self.root)):
            return
        known, changed = self._indexed(), False
        for record in records:
            before = known.get(record.scene)
            changed |= not before or (before.etag, before.stamp) != (record.etag, record.stamp)
            known[record.scene] = record
        if changed:
            self.fence.write(self.index, encode_index(known.values()))

    def _indexed(self) -> dict[str, SceneRecord]:
        there = files.bucket_of(self.root) and files.list_files(self.index)
        return decode_index(files.read_bytes(self.index)) if there else {}

    def write_labels(self, scene: str, table: bytes, picture: bytes | None) -> None:
        fence, labels = self.fence, self.path("labels", scene)
        if not fence.create(labels, table):
            # Withdrawn first, or a crash could leave the old record vouching for the new labels.
            fence.remove(self.path("records", scene))
            fence.confirm(labels, fence.write(labels, table))
            if picture is None:
                fence.remove(self.path("pictures", scene))
        if picture is not None:
            fence.put(self.path("pictures", scene), picture)

    def write_record(self, record: SceneRecord) -> SceneRecord:
        etag = self.fence.put(self.path("records", record.scene), encode_record(record))
        return replace(record, etag=etag, stamp="")

    def write_boundaries(self, scene: str, key: str, stored: StoredBoundaries) -> None:
        arrays: dict[str, Any] = {"fingerprint": key, **stored.boundaries._asdict()}
        if stored.fused:
            arrays |= {"fused_coord": stored.fused.coord, "fused_colour": stored.fused.colour}
        stream = io.BytesIO()
        np.savez(stream, **arrays)
        self.fence.put(self.path("boundaries", scene), stream.getvalue())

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
