"""Clouds as text: one point a row, with or without a header."""

import io
import re
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.formats.fields import Fields, name_columns
from bound3d_ray.formats.parsing import check_points, parsing, read_checked
from bound3d_ray.store.files import Entry, read_range

_SEPARATORS = (b",", b";", b"\t", None)
_LATEST_ROW = 50  # lines
_SNIFFED_BYTES = 1 << 15
_FEWEST_ROWS = 100  # fewer are a matrix or a list of clicks


class _Shape(NamedTuple):
    above: list[bytes]  # the lines before the first point
    separator: bytes | None
    columns: int


def read_fields(file: Entry) -> Fields:
    data = read_checked(file.path, lambda head: check_rows(head, file.size))
    with parsing(file.path):
        shape = _shape(data)
        rows = parse_rows(data, shape)
        above = [b"", *filter(None, (line.strip(b",;\t\r\n ") for line in shape.above))]
        if above[-1].isdigit():  # as in Leica's PTS
            check_points(promised := int(above.pop()))
            if len(rows) < promised:
                raise ValueError(f"truncated: {len(rows):,} of {promised:,} points are there")
    cells = above[-1].lstrip(b"\xef\xbb\xbf#/ ").decode("latin-1").lower()
    names = [
        re.sub(r"\s*[(\[].*", "", cell).strip(' "')
        for cell in cells.split(shape.separator.decode() if shape.separator else None)
    ]
    if set(names) >= set("xyz"):
        return dict(zip(names, rows.T, strict=False))
    while rows.shape[1] > 3 and np.isnan(rows[:, -1]).all():  # after a separator that ends the row
        rows = rows[:, :-1]
    return name_columns(rows, intensity_first=file.path.lower().endswith(".pts"))


def looks_like_cloud(file: Entry) -> bool:
    """From its first rows, for the suffixes that other files have too."""
    head = read_range(file.path, 0, _SNIFFED_BYTES) if file.size > 5 * _FEWEST_ROWS else b""
    try:
        shape = _shape(head)
    except ValueError:
        return False
    rows = head.splitlines()[len(shape.above) :]
    return sum(len(_numbers(row, shape.separator)) >= 3 for row in rows) >= _FEWEST_ROWS


def check_rows(head: bytes, size: int) -> None:
    """Text has no header to count its points, but its size and first rows tell."""
    check_points(size * len(head.splitlines()) // len(head))


def parse_rows(data: bytes, shape: _Shape | None = None) -> Floats:
    above, separator, columns = shape or _shape(data)
    body = data[sum(map(len, above)) :].removeprefix(b"\xef\xbb\xbf")
    body = body.replace(b'"', b"").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    body = body if separator == b"," else body.replace(b",", b".")
    try:
        return _load(body, separator)
    except ValueError:
        mended, counts = io.BytesIO(), any(line.strip().isdigit() for line in above)
    # Slower, but it knows the line. Empty cells are NaN, and a further count starts another scan.
    for number, line in enumerate(io.BytesIO(body), len(above) + 1):
        values = _numbers(line, separator)
        if len(values) == columns:
            mended.write(b" ".join(b"%r" % value for value in values) + b"\n")
        elif (
            line.strip(b",;\t \n") and line[:1] != b"#" and not (counts and line.strip().isdigit())
        ):
            raise ValueError(f"line {number:,} is not {columns} numbers: {line[:80]!r}")
    return _load(mended.getvalue(), None)


def _load(body: bytes, separator: bytes | None) -> Floats:
    delimiter = separator.decode() if separator else None
    return np.loadtxt(io.BytesIO(body), delimiter=delimiter, ndmin=2, encoding="latin-1")


def _numbers(line: bytes, separator: bytes | None) -> list[float]:
    """Nothing, unless the line starts with three numbers and holds no other text."""
    cells = [
        cell.strip(b'" \t\r\n') for cell in line.removeprefix(b"\xef\xbb\xbf").split(separator)
    ]
    try:
        values = [float(cell.replace(b",", b".") or b"nan") for cell in cells]
    except ValueError:
        return []
    return values if len(cells) >= 3 and all(cells[:3]) else []


def _shape(data: bytes) -> _Shape:
    lines = data[:_SNIFFED_BYTES].splitlines(keepends=True)[:_LATEST_ROW]
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            if values := _numbers(line, separator):
                return _Shape(lines[:number], separator, len(values))
    raise ValueError(
        "no row of numbers that starts with x, y and z" if data else "the file is empty"
    )
