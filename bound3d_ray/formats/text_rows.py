"""Rows of numbers in text, with any separator, and with titles, gaps and words among them."""

import codecs
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from operator import ne
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bound3d_ray.arrays import Floats
from bound3d_ray.formats.cells import is_real, real

SEPARATORS = (",", ";", "\t", "|", None)
SNIFFED_BYTES = 1 << 16
_SNIFFED_LINES = 200
_TABS_AND_SPACES = r"(?m)(^|\t)[-\d.]*\.\d+ +[-\d]"
# A plain space groups no digits here, or `1,250 300,500` would be three numbers.
_GROUPED = re.compile(r"[-+\N{MINUS SIGN}]?\d+([\xa0\u202f'’.,]\d{3})*([.,]\d+)?")
_MISSING = re.compile(r"|-|na|n/a|null|none|#n/a|-?nan\(\w*\)|-?1\.#\w+", re.IGNORECASE)

Row = list[float | None]


class Shape(NamedTuple):
    above: list[str]  # the lines before the first row
    separator: str | None
    columns: int
    words: list[int]  # the columns that hold words, or nothing so far
    is_ragged: bool  # whether many rows have another length
    has_words: bool
    first_rows: Floats  # with NaN for words
    row_share: float  # of the first lines


def plain_text(data: bytes) -> bytes:
    """As UTF-8 with Unix line ends. Spreadsheets save "Unicode text" as UTF-16."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    if b"\r" in data:  # one byte is found many times as fast as two
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.removeprefix(codecs.BOM_UTF8)


def _first_lines(text: bytes) -> list[str]:
    lines = text[:SNIFFED_BYTES].decode(errors="replace").split("\n", _SNIFFED_LINES)
    return lines[:-1] if len(text) >= SNIFFED_BYTES else lines[:_SNIFFED_LINES]


def split_cells(line: str, separator: str | None) -> list[str]:
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)]
    if separator is None:
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', line)]
    try:
        [cells] = csv.reader([line], delimiter=separator, skipinitialspace=True)
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def row_values(line: str, separator: str | None) -> Row:
    """None for words, and NaN for an empty cell. A comment has no values."""
    if line.lstrip().startswith(("#", "//")):
        return []
    with suppress(ValueError):  # the usual row, quickly
        return [*map(float, line.split(separator))]
    values = [_value(cell) for cell in split_cells(line, separator)]
    if separator is None and None in values:  # as in `office chair`, which is one cell
        pairs = zip([0.0, *values], values, strict=False)
        return [value for before, value in pairs if (before, value) != (None, None)]
    return values


def shape_of(text: bytes) -> Shape:
    lines = _first_lines(text)
    separator, table, rows = _best_split(lines)
    if not rows:
        raise ValueError("no row of numbers for x, y and z" if text else "the file is empty")
    columns, count = Counter(map(len, rows)).most_common(1)[0]
    usual = [row for row in rows if len(row) == columns]
    first_rows = np.array(usual, float)
    nones = np.array([cells.count(None) for cells in zip(*usual, strict=True)])
    words = np.flatnonzero((nones * 2 > count) | np.isnan(first_rows).all(0)).tolist()

    def is_row(line: str, row: Row) -> bool:
        if _numbers(row) >= 3 and None not in row:  # of any length, so that a bad one is named
            return not _numbers_its_columns(line)
        return _fits(row, columns, words) and bool(line.strip(",;|\t "))

    first = next((n for n, line in enumerate(lines) if is_row(line, table[n])), len(lines))
    is_ragged, has_words = count < 0.7 * len(rows), bool(nones[words].any())
    share = count / max(len(lines) - first, count)
    return Shape(lines[:first], separator, columns, words, is_ragged, has_words, first_rows, share)


def _best_split(lines: list[str]) -> tuple[str | None, list[Row], list[Row]]:
    """The separator that gives most lines three numbers, all lines split by it, and those."""
    text, splits = "\n".join(lines), []
    for mark in SEPARATORS:
        is_mixed = mark == "\t" and "\t" in text and re.search(_TABS_AND_SPACES, text)
        if mark is None or (mark in text and not is_mixed):
            table = [row_values(line, mark) for line in lines]
            splits.append((mark, table, [row for row in table if _numbers(row) >= 3]))
            if len(splits[-1][2]) > 0.9 * len(lines):
                break
    return max(splits, key=lambda split: len(split[2]))


def parse_rows(data: bytes) -> Floats:
    text = plain_text(data)
    return rows_of(text, shape_of(text))


def rows_of(text: bytes, shape: Shape) -> Floats:
    """Words and empty cells are NaN."""
    body = text.split(b"\n", len(shape.above))[-1]
    bare = body.replace(b'"', b"")
    try:
        rows = _load(bare if shape.separator == "," else bare.replace(b",", b"."), shape)
        if rows.shape[1] == shape.columns:
            return rows
    except ValueError:
        pass
    # Slower, but it knows the line.
    mended, has_counts = io.BytesIO(), any(line.strip().isdigit() for line in shape.above)
    for number, raw in enumerate(io.BytesIO(body), len(shape.above) + 1):
        line = raw.decode(errors="replace").rstrip("\n")
        values = row_values(line, shape.separator)
        if not line.strip(",;|\t \x1a") or (has_counts and line.strip().isdigit()):
            continue  # a further count starts another scan
        if _fits(values, shape.columns, shape.words):
            cells = (math.nan if value is None else value for value in values)
            mended.write(b" ".join(b"%r" % cell for cell in cells) + b"\n")
        elif values and not _is_remark(line, values, shape):
            wanted = f"{shape.columns} {'cells like those above' if shape.words else 'numbers'}"
            raise ValueError(f"line {number:,} is not {wanted}: {line[:80]!r}")
    if not mended.tell():
        raise ValueError("the file has no points")
    return _load(mended.getvalue(), shape._replace(separator=None, words=[]))


def _load(body: bytes, shape: Shape) -> Floats:
    def lenient(cell: str) -> float:
        return real(cell) if is_real(cell) else math.nan

    with suppress(pa.ArrowInvalid):
        return _load_plain(body, shape)
    converters: dict[int | str, Callable[[str], float]] = dict.fromkeys(shape.words, lenient)
    return np.loadtxt(
        io.BytesIO(body or b"?"),
        delimiter=shape.separator,
        converters=converters or None,
        ndmin=2,
        encoding="latin-1",
    )


def _load_plain(body: bytes, shape: Shape) -> Floats:
    """Several times as fast as `loadtxt`, where one separator stands between any two numbers."""
    types = {str(column): pa.float64() for column in range(shape.columns)}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(use_threads=False, column_names=list(types)),
        pyarrow.csv.ParseOptions(delimiter=shape.separator or " ", quote_char=False),
        pyarrow.csv.ConvertOptions(column_types=types, null_values=[]),
    )
    return np.array(table.columns).T


def _value(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        if _MISSING.fullmatch(cell):
            return math.nan
    return real(cell) if _GROUPED.fullmatch(cell) and is_real(cell) else None


def _numbers(values: Row) -> int:
    return len(values) - values.count(None) - sum(map(ne, values, values))  # NaN differs from NaN


def _fits(values: Row, columns: int, words: list[int]) -> bool:
    is_expected = (value is not None or column in words for column, value in enumerate(values))
    return len(values) == columns and all(is_expected)


def _numbers_its_columns(line: str) -> bool:
    """Pandas writes such a header over columns that have no names."""
    cells = line.removeprefix(",").split(",")
    return cells == [str(number) for number in range(len(cells))]


def _is_remark(line: str, values: Row, shape: Shape) -> bool:
    """Such as a header that comes again where files were joined, or a last line with a total."""
    starts_with_word = re.match(r'[\s",;]*[^\W\d]', line) and None in values
    return bool(starts_with_word) and _numbers(values) < (1 if 0 in shape.words else 3)
