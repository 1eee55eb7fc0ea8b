"""A scene's thinned points as Parquet, with one round's labels: what training workers stream."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bound3d_ray.formats import label_table as tables
from bound3d_ray.method.collection.features import FEATURES
from bound3d_ray.scene import UNLABELLED, Origin
from bound3d_ray.training.inputs import Regions, Sample, Surface

_VECTORS = ("x", "y", "z"), ("lightness", "green_red", "blue_yellow"), ("nx", "ny", "nz")


def encode_sample(sample: Sample, classes: list[str]) -> bytes:
    columns: dict[str, object] = {}
    for names, vectors in zip(_VECTORS, sample.surface[:3], strict=True):
        columns |= zip(names, np.ascontiguousarray(vectors.T), strict=True)
    columns |= {
        "structure": sample.surface.structure,
        "label": tables.encode_names(sample.label.astype(np.int32), classes, UNLABELLED),
        "confidence": sample.confidence,
        "origin": tables.encode_names(sample.origin.astype(np.int8), tables.ORIGINS, Origin.NONE),
        "round": sample.round,
        "boundary_distance": sample.boundary_distance,
    }
    if regions := sample.surface.regions:
        columns |= zip(Regions._fields, regions[:-1], strict=False)
        # Row n holds the features of patch n, and there are never more patches than rows.
        kind, count = pa.binary(regions.features.shape[1]), len(regions.features)
        features = pa.Array.from_buffers(kind, count, [None, pa.py_buffer(regions.features)])
        columns["features"] = pa.concat_arrays(
            [features, pa.nulls(len(sample.label) - count, kind)]
        )
    sink = pa.BufferOutputStream()
    repeating = ["label", "origin", "round", "structure", *Regions._fields[:2], *_VECTORS[2]]
    pq.write_table(pa.table(columns), sink, use_dictionary=repeating, write_statistics=False)
    return bytes(sink.getvalue())


def read_sample(path: str, classes: list[str]) -> Sample:
    with tables.open_table(path) as table:
        coord, colour, normal = (tables.stacked(table, names) for names in _VECTORS)
        labels = tables.label_columns(table, classes)
        on_boundary, regions = labels[-1] == 0, None
        if "features" in table.column_names:
            packed = table["features"].drop_null().combine_chunks()
            features = np.frombuffer(packed.buffers()[1], np.uint8, len(packed) * FEATURES)
            columns = (table[name].to_numpy() for name in Regions._fields[:-1])
            regions = Regions._make([*columns, features.reshape(-1, FEATURES)])
        surface = Surface(
            coord, colour, normal, table["structure"].to_numpy(), on_boundary, regions
        )
        return Sample(surface, *labels)
