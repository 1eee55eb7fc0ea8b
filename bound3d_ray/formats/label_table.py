"""A scene's labels as Parquet: one row for each input point."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.errors import InputError
from bound3d_ray.formats.name_lists import class_key
from bound3d_ray.scene import UNLABELLED, Cloud, Labels, Origin
from bound3d_ray.store.files import read_bytes

_ORIGINS = [origin.name.lower() for origin in Origin]


def encode_labels(cloud: Cloud, labels: Labels, classes: list[str], format_version: int) -> bytes:
    columns = dict(zip("xyz", np.ascontiguousarray(cloud.coord.T), strict=True))
    columns["label"] = _names(labels.label.astype(np.int16), classes, UNLABELLED)
    columns["confidence"] = labels.confidence.astype(np.float32)
    if cloud.colour is not None:
        columns |= zip(("red", "green", "blue"), np.ascontiguousarray(cloud.colour.T), strict=True)
    columns["origin"] = _names(labels.origin.astype(np.int8), _ORIGINS, Origin.NONE)
    columns["round"] = labels.round
    columns["boundary_distance"] = labels.boundary_distance
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.table(columns, metadata={"bound3d_format": str(format_version)}),
        sink,
        use_dictionary=["label", "origin", "round", "red", "green", "blue"],
        write_statistics=False,
    )
    return bytes(sink.getvalue())


def read_labels(path: str, classes: list[str]) -> tuple[Floats, Ints]:
    """Positions, and labels as indices into `classes`."""
    source = pa.BufferReader(read_bytes(path))
    try:
        table = pq.ParquetFile(source).read(["x", "y", "z", "label"])
        names = table["label"].cast(pa.string()).combine_chunks().dictionary_encode()
        coord = np.column_stack([table[axis].to_numpy() for axis in "xyz"])
    except (pa.ArrowException, OSError, KeyError) as error:
        raise InputError(f"{path}: not a label table: {error}") from error
    known = {class_key(name): index for index, name in enumerate(classes)}
    lookup = []
    for name in names.dictionary.to_pylist():
        if class_key(name) not in known:
            raise InputError(f"{path}: the label {name!r} is not among the classes")
        lookup.append(known[class_key(name)])
    return coord, np.array([*lookup, UNLABELLED])[names.indices.fill_null(-1).to_numpy()]


def _names(indices: Ints, names: list[str], null: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(
        pa.array(indices, mask=indices == null), pa.array(names, pa.string())
    )
