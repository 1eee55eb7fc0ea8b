"""LAS and LAZ, through laspy."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np

from bound3d_ray.formats.fields import RGB, Fields
from bound3d_ray.formats.parsing import check_points, parsing
from bound3d_ray.settings import METRES
from bound3d_ray.store.files import Entry, reading

SUFFIXES = (".las", ".laz")
CHUNK_POINTS = 1_000_000
_KEPT = ("x", "y", "z", *RGB, "classification", "user_data", "point_source_id")
_RECORD, _EXTENDED_RECORD = 54, 60  # bytes before a record's content
_COMPRESSED = 0x80  # in the number of the point format
# GeoTIFF's keys and codes.
_MODEL_TYPE, _GEOGRAPHIC, _LINEAR_UNITS, _VERTICAL_UNITS = 1024, 2, 3076, 4099
_METRES = {9001: METRES["m"], 9002: METRES["ft"], 9003: METRES["us-ft"]}
_WKT_UNIT = r'UNIT\["[^"]*(?:met|foot|feet)[^"]*",\s*([\d.]+)'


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
        # By chunks, so that memory follows the points that are there, not those promised.
        for chunk in reader.chunk_iterator(CHUNK_POINTS):
            for name in (*names, *layout.extra_dimension_names):
                parts[name.lower()].append(np.array(chunk[name]))
        if not parts:
            raise ValueError("the file has no points")
    fields = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    if "red" in fields:
        shift = 8 if max(fields[channel].max() for channel in RGB) > 255 else 0
        fields |= {channel: (fields[channel] >> shift).astype(np.uint8) for channel in RGB}
    return fields


def read_unit(file: Entry) -> float | None:
    """Metres to the unit of the file's reference system, if it names one."""
    with opened(file) as reader:
        records = [*reader.header.vlrs, *(reader.header.evlrs or ())]
        keys = {k.id: k.value_offset for own in records for k in getattr(own, "geo_keys", ())}
        wkt = "".join(getattr(own, "string", "") for own in records if own.record_id == 2112)
        in_degrees = re.search("GEOGC", wkt) and not re.search("PROJC", wkt)
        if in_degrees or keys.get(_MODEL_TYPE) == _GEOGRAPHIC:
            raise ValueError("its positions are degrees; project it to a system in metres or feet")
        wkt = re.sub(
            r"(?s)BASEGEO.*?\bCS\[", "", wkt
        )  # the ellipsoid and the projection have units too
        units = [float(unit) for unit in re.findall(_WKT_UNIT, wkt, re.IGNORECASE)] or [
            _METRES[keys[key]]
            for key in (_LINEAR_UNITS, _VERTICAL_UNITS)
            if keys.get(key) in _METRES
        ]
        if units and not 0 < max(units) < 1.001 * min(units):
            raise ValueError("its heights are in another unit than x and y; reproject it")
    return units[0] if units else None
