"""A scene's thinned points as Parquet, with one round's labels: what training workers stream."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bound3d_ray.formats import label_table as tables
from bound3d_ray.scene import UNLABELLED, Origin
from bound3d_ray.training.inputs import Sample, Surface

_VECTORS = ("x", "y", "z"), ("lightness", "green_red", "blue_yellow"), ("nx", "ny", "nz")


def encode_sample(sample: Sample, classes: list[str]) -> bytes:
    columns: dict[str, object] = {}
    for names, vectors in zip(_VECTORS, sample.surface, strict=False):
        columns |= zip(names, np.ascontiguousarray(vectors.T), strict=True)
    columns |= {
        "structure": sample.surface.structure,
        "label": tables.encode_names(sample.label.astype(np.int32), classes, UNLABELLED),
        "confidence": sample.confidence,
        "origin": tables.encode_names(sample.origin.astype(np.int8), tables.ORIGINS, Origin.NONE),
        "round": sample.round,
        "boundary_distance": sample.boundary_distance,
    }
    sink = pa.BufferOutputStream()
    repeating = ["label", "origin", "round", "structure", *_VECTORS[2]]
    pq.write_table(pa.table(columns), sink, use_dictionary=repeating, write_statistics=False)
    return bytes(sink.getvalue())


def read_sample(path: str, classes: list[str]) -> Sample:
    with tables.open_table(path) as table:
        coord, colour, normal = (tables.stacked(table, names) for names in _VECTORS)
        labels = tables.label_columns(table, classes)
        on_boundary = labels[-1] == 0
        surface = Surface(coord, colour, normal, table["structure"].to_numpy(), on_boundary)
        return Sample(surface, *labels)
