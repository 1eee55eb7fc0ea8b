"""LAS and LAZ, through laspy."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from bound3d_ray.formats.colours import RGB
from bound3d_ray.formats.fields import Fields
from bound3d_ray.formats.parsing import check_points, parsing
from bound3d_ray.store.files import Entry, reading

SUFFIXES = (".las", ".laz")
CHUNK_POINTS = 1_000_000
_KEPT = ("x", "y", "z", *RGB, "classification", "user_data", "point_source_id")
_RECORD, _EXTENDED_RECORD = 54, 60  # bytes before a record's content
_COMPRESSED = 0x80  # in the number of the point format


@contextmanager
def opened(file: Entry) -> Iterator[Any]:
    """laspy's reader, once the header has been checked."""
    import laspy

    with reading(file.path) as stream, parsing(file.path):
        _check_header(stream, file.size)
        stream.seek(0)
        try:
            yield laspy.open(stream, closefd=False, laz_backend=laspy.LazBackend.Lazrs)
        except BaseException as error:
            if type(error).__name__ == "PanicException":  # Rust's, which has no importable type
                raise ValueError(f"damaged: {error}") from error
            raise


def _check_header(stream: BinaryIO, size: int) -> None:
    """laspy and lazrs take memory for whatever counts they find, and lazrs aborts without it."""

    def numbers(at: int, layout: str) -> tuple[int, ...]:
        stream.seek(min(max(at, 0), size))
        return struct.unpack(layout, stream.read(struct.calcsize(layout)))

    if stream.read(4) != b"LASF":
        raise ValueError("not a LAS file")
    start, records, kind, width, count = numbers(96, "<IIBHI")
    at, extended = size, 0
    if numbers(25, "B")[0] >= 4:
        at, extended, count = numbers(235, "<QIQ")
    check_points(count)
    for _ in range(extended):
        at += _EXTENDED_RECORD + numbers(at + 20, "<Q")[0]
    if start > size or records * _RECORD > start or (extended and at > size):
        raise ValueError("truncated or damaged: its records do not fit in it")
    if kind & _COMPRESSED:
        table = numbers(start, "<q")[0]
        if numbers(numbers(size - 8, "<q")[0] if table == -1 else table, "<II")[1] * width > size:
            raise ValueError("damaged: its table of chunks does not fit in it")
    elif (room := (size - start) // max(width, 1)) < count:
        raise ValueError(f"truncated: {room:,} of {count:,} points are there")


def read_fields(file: Entry) -> Fields:
    parts = defaultdict(list)
    with opened(file) as reader:
        layout = reader.header.point_format
        names = [name for name in _KEPT if name in {*"xyz", *layout.dimension_names}]
        names += [name for name in layout.extra_dimension_names if name.lower() not in names]
        # By chunks, so that memory follows the points that are there, not those promised.
        for chunk in reader.chunk_iterator(CHUNK_POINTS):
            for name in names:
                parts[name].append(np.array(chunk[name]))
        if not parts:
            raise ValueError("the file has no points")
    return {name.lower(): np.concatenate(parts.pop(name)) for name in list(parts)}
