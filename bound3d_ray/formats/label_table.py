"""A scene's labels as Parquet: one row for each input point."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.errors import InputError, naming
from bound3d_ray.scene import UNLABELLED, Cloud, Labels, Origin, class_key
from bound3d_ray.store.files import read_bytes

ORIGINS = [origin.name.lower() for origin in Origin]
_COLOURS = ("red", "green", "blue")

_GROUP = 1 << 20  # rows
_REPETITIVE = "confidence", "boundary_distance"  # the others are random, or in runs already


def encode_labels(
    cloud: Cloud,
    labels: Labels,
    classes: list[str],
    format_version: int,
    objects: Ints | None = None,
) -> bytes:
    """Group by group, so that a large scan's columns are never all copied at once."""
    groups = (slice(at, at + _GROUP) for at in range(0, max(len(cloud.coord), 1), _GROUP))
    tables = (
        pa.table(
            _columns(cloud, labels, classes, objects, rows),
            metadata={"bound3d_format": str(format_version)},
        )
        for rows in groups
    )
    with pq.ParquetWriter(
        sink := io.BytesIO(),
        (table := next(tables)).schema,
        use_dictionary=["label", "origin", "round", "object", "red", "green", "blue"],
        compression=dict.fromkeys(_REPETITIVE, "snappy"),
        write_batch_size=1 << 16,
        write_statistics=False,
    ) as writer:
        writer.write_table(table)
        for table in tables:
            writer.write_table(table)
    return sink.getvalue()


def _columns(
    cloud: Cloud, labels: Labels, classes: list[str], objects: Ints | None, rows: slice
) -> dict[str, Any]:
    cloud, labels = cloud.take(rows), labels.take(rows)
    columns = dict(zip("xyz", np.ascontiguousarray(cloud.coord.T), strict=True))
    columns["label"] = encode_names(labels.label.astype(np.int16), classes, UNLABELLED)
    columns["confidence"] = labels.confidence.astype(np.float32)
    if cloud.colour is not None:
        columns |= zip(_COLOURS, np.ascontiguousarray(cloud.colour.T), strict=True)
    columns["origin"] = encode_names(labels.origin.astype(np.int8), ORIGINS, Origin.NONE)
    columns["round"] = labels.round
    columns["boundary_distance"] = labels.boundary_distance
    if objects is not None:
        columns["object"] = pa.array(objects[rows], pa.int32(), mask=objects[rows] == UNLABELLED)
    return columns


def read_labels(path: str, classes: list[str]) -> tuple[Floats, Ints]:
    """Positions, and labels as indices into `classes`."""
    with open_table(path, ["x", "y", "z", "label"]) as table:
        return stacked(table, "xyz"), decode_names(table["label"], classes, UNLABELLED)


def read_objects(path: str) -> Ints | None:
    with open_table(path, ["object"]) as table:
        return objects_in(table)


def read_whole(path: str, classes: list[str]) -> tuple[Cloud, Labels]:
    with open_table(path) as table:
        return cloud_and_labels(table, classes)


def cloud_and_labels(table: pa.Table, classes: list[str]) -> tuple[Cloud, Labels]:
    colour = stacked(table, _COLOURS) if "red" in table.column_names else None
    return Cloud(stacked(table, "xyz"), colour), Labels(*label_columns(table, classes), [])


def objects_in(table: pa.Table) -> Ints | None:
    """Label files from before 0.5 have none."""
    has_objects = "object" in table.column_names
    return table["object"].fill_null(UNLABELLED).to_numpy() if has_objects else None


def label_columns(table: pa.Table, classes: list[str]) -> tuple[Ints, Floats, Ints, Ints, Floats]:
    return (
        decode_names(table["label"], classes, UNLABELLED),
        table["confidence"].to_numpy(),
        decode_names(table["origin"], ORIGINS, Origin.NONE).astype(np.uint8),
        table["round"].to_numpy(),
        table["boundary_distance"].to_numpy(),
    )


@contextmanager
def open_table(path: str, columns: list[str] | None = None) -> Iterator[pa.Table]:
    """Names the file in whatever goes wrong while its columns are decoded."""
    source = pa.BufferReader(read_bytes(path))
    try:
        with naming(path):
            yield pq.ParquetFile(source).read(columns)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"{path}: not a label table: {error}") from error


def stacked(table: pa.Table, columns: Iterable[str]) -> NDArray[Any]:
    return np.column_stack([table[column].to_numpy() for column in columns])


def decode_names(column: pa.ChunkedArray, names: list[str], null: int) -> Ints:
    written = column.cast(pa.string()).combine_chunks().dictionary_encode()
    known = {class_key(name): index for index, name in enumerate(names)}
    lookup = []
    for name in written.dictionary.to_pylist():
        if class_key(name) not in known:
            raise InputError(f"the label {name!r} is not among the classes")
        lookup.append(known[class_key(name)])
    return np.array([*lookup, null], np.int32)[written.indices.fill_null(-1).to_numpy()]


def encode_names(indices: Ints, names: list[str], null: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(
        pa.array(indices, mask=indices == null), pa.array(names, pa.string())
    )
