"""The label files of `label`, `train` or `predict`. docs/results.md describes each."""

import io
import json
import zlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.scene import Cloud
from bound3d_ray.store import files
from bound3d_ray.store.fence import Fence
from bound3d_ray.store.records import (
    SceneRecord,
    decode_index,
    decode_record,
    encode_record,
    updated_index,
)

FORMAT_VERSION = 1
BOUNDARY_VERSION = 3  # raise it whenever the same input would give other nodes or boundaries
SCORER_VERSION = 2  # and this whenever the same boundaries and clicks would give other labels
METHOD_VERSION = BOUNDARY_VERSION, SCORER_VERSION

_CLASS_MODEL = "class-model.npz"
KINDS = {
    "labels": ".parquet",
    "surfaces": ".parquet",
    "boundaries": ".npz",
    "pictures": ".png",
    "records": ".json",
}


def _is_untouched(record: SceneRecord, labels: files.Entry) -> bool:
    if record.labels_checksum is None:
        return record.labels_bytes == labels.size
    return record.labels_version == files.strict_version(labels.path, labels.version) != ""


_ZSTD = pa.Codec("zstd", 1)


class StoredBoundaries(NamedTuple):
    boundaries: Boundaries
    fused: Cloud | None  # the cloud, for a scene that came as frames alone


class Inventory(NamedTuple):
    labelled: dict[str, files.Entry]  # every label file
    records: dict[str, SceneRecord]  # every record that can be read
    whole: dict[str, SceneRecord]  # those that vouch for their scene's files as they are now


class LabelStore:
    command = "label"
    _other_files: tuple[str, ...] = ("config.yaml", "summary.json", _CLASS_MODEL)

    def __init__(self, root: str) -> None:
        self.root = files.absolute(root)
        self.fence = Fence(self.root)
        self.class_model = f"{self.root}/{_CLASS_MODEL}"
        self.index = f"{self.root}/records.jsonl.gz"

    def path(self, kind: str, scene: str) -> str:
        return f"{self.root}/{kind}/{scene}{KINDS[kind]}"

    def damage(self, scene: str) -> str:
        """What to say of a label file that no whole record vouches for."""
        return f"{self.path('labels', scene)}: damaged, changed or unfinished; label it again"

    def listing(self, kind: str) -> dict[str, files.Entry]:
        """The files of one kind, by scene."""
        suffix, found = KINDS[kind], files.list_files(f"{self.root}/{kind}")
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
            for name in (*KINDS, *self._other_files):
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
    ) -> None:
        self.take_over()
        self.describe(classes, listed, **more)
        self.fence.write(f"{self.root}/config.yaml", config.encode())

    def describe(self, classes: list[str], listed: bool, **more: object) -> None:
        description = {"format_version": FORMAT_VERSION, "command": self.command}
        self.write_json(
            "run.json", description | {"classes": classes, "classes_listed": listed} | more
        )

    def write_json(self, name: str, content: object) -> None:
        self.fence.write(f"{self.root}/{name}", json.dumps(content, indent=1).encode())

    def inventory(
        self,
        *kinds: str,
        scenes: Iterable[str] | None = None,
        read_many: files.ReadMany = files.concurrently,
    ) -> Inventory:
        """Of `scenes`, or of all. A whole scene has its labels as written, and all `kinds`."""
        labels, listed, *others = files.concurrently(
            self.listing, ("labels", "records", *kinds), self.root
        )
        wanted, known = (
            sorted(listed.keys() & (listed if scenes is None else scenes)),
            decode_index(self._index_file()),
        )
        unread = [n for n in wanted if n not in known or known[n].etag != listed[n].version]
        for name, record in zip(unread, read_many(self.record, unread, self.root), strict=True):
            known.pop(name, None)
            if record:
                known[name] = replace(record, etag=listed[name].version)
        records = {name: known[name] for name in wanted if name in known}
        if self.fence.token:  # they would vouch for the labels that this run has yet to create
            orphans = [listed[name].path for name in listed.keys() - labels.keys()]
            files.concurrently(self.fence.remove, orphans, self.root)

        sampled = {name for name, record in records.items() if record.samples}
        bare = sampled - self.listing("surfaces").keys() if sampled else sampled
        present = sorted(set(records).intersection(labels, *others) - bare)
        whole = {n: records[n] for n in present if _is_untouched(records[n], labels[n])}
        touched = [(records[name], labels[name]) for name in present if name not in whole]
        whole |= {r.scene: r for r in read_many(self.verified, touched, self.root) if r}
        return Inventory(labels, records | whole, dict(sorted(whole.items())))

    def records(
        self, scenes: Iterable[str], *kinds: str, read_many: files.ReadMany = files.concurrently
    ) -> dict[str, SceneRecord]:
        """Those of `scenes` that are whole."""
        return self.inventory(*kinds, scenes=scenes, read_many=read_many).whole

    def whole_record(self, scene: str, *kinds: str) -> SceneRecord | None:
        """What `records` would give for one scene, without listing the whole store."""
        paths = (self.path(kind, scene) for kind in ("labels", "records", *kinds))
        labels, *others = (files.list_files(path).get("") for path in paths)
        record = self.record(scene) if labels and all(others) else None
        return self.verified((record, labels)) if record and labels else None

    def verified(self, scene: tuple[SceneRecord, files.Entry]) -> SceneRecord | None:
        """The record, if its checksum is the label file's. A writer notes that for later runs."""
        record, labels = scene
        if _is_untouched(record, labels):
            return record
        if zlib.crc32(files.read_bytes(labels.path)) != record.labels_checksum:
            return None
        record = replace(record, labels_version=files.strict_version(labels.path, labels.version))
        return self.write_record(record) if self.fence.token else record

    def with_checksum(self, record: SceneRecord) -> SceneRecord:
        """For a record from before 0.4, whose label file has been found sound."""
        if record.labels_checksum is not None:
            return record
        table = files.read_bytes(self.path("labels", record.scene))
        return replace(record, labels_checksum=zlib.crc32(table))

    def record(self, scene: str) -> SceneRecord | None:
        return decode_record(files.read_bytes(self.path("records", scene)))

    def update_index(self, records: list[SceneRecord]) -> None:
        is_due = records and files.bucket_of(self.root)
        if is_due and (index := updated_index(self._index_file(), records)):
            self.fence.write(self.index, index)

    def _index_file(self) -> bytes:
        there = files.bucket_of(self.root) and files.list_files(self.index)
        return files.read_bytes(self.index) if there else b""

    def write_labels(
        self, record: SceneRecord, table: bytes, picture: bytes | None, surface: bytes | None = None
    ) -> SceneRecord:
        """Returns the record that vouches for them, which is left to `write_record`."""
        fence, scene, labels = self.fence, record.scene, self.path("labels", record.scene)
        beside = {"pictures": picture, "surfaces": surface}
        if not (etag := fence.create(labels, table)):
            # Withdrawn first, or a crash could leave the old record vouching for the new labels.
            fence.remove(self.path("records", scene))
            fence.confirm(labels, etag := fence.write(labels, table))
            for kind in (kind for kind, data in beside.items() if data is None):
                fence.remove(self.path(kind, scene))
        for kind, data in beside.items():
            if data is not None:
                fence.put(self.path(kind, scene), data)
        return replace(
            record,
            labels_bytes=len(table),
            labels_checksum=zlib.crc32(table),
            labels_version=files.strict_version(labels, etag),
        )

    def write_record(self, record: SceneRecord) -> SceneRecord:
        etag = self.fence.put(self.path("records", record.scene), encode_record(record))
        return replace(record, etag=etag, stamp="")

    def write_boundaries(self, scene: str, key: str, stored: StoredBoundaries) -> None:
        arrays: dict[str, Any] = stored.boundaries._asdict()
        if stored.fused:
            arrays |= {"fused_coord": stored.fused.coord, "fused_colour": stored.fused.colour}
        np.savez(plain := io.BytesIO(), **arrays)
        # A ZIP's own compression would take longer than finding the boundaries.
        packed = np.frombuffer(_ZSTD.compress(plain.getbuffer()), np.uint8)
        np.savez(stream := io.BytesIO(), fingerprint=key, packed=packed)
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
            if "packed" in arrays:  # since 0.5
                packed = pa.CompressedInputStream(pa.BufferReader(arrays["packed"]), "zstd")
                arrays = np.load(io.BytesIO(packed.read()))
            fused = (
                Cloud(arrays["fused_coord"], arrays["fused_colour"])
                if "fused_coord" in arrays
                else None
            )
            return StoredBoundaries(
                Boundaries(*(arrays[name] for name in Boundaries._fields)), fused
            )
        except (InputError, BadZipFile, EOFError, KeyError, OSError, ValueError):
            return None
