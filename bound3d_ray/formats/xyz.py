"""Clouds as text: one point a row, with or without a header."""

import re

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.formats.camera_paths import is_camera_path
from bound3d_ray.formats.colours import RGB, colour_names
from bound3d_ray.formats.column_guess import GuessedFields, counts_rows, find_colour, guessed_fields
from bound3d_ray.formats.fields import Fields, has_known_meaning, position_names
from bound3d_ray.formats.parsing import check_points, parsing, read_checked
from bound3d_ray.formats.text_header import header_of
from bound3d_ray.formats.text_rows import SNIFFED_BYTES, Shape, plain_text, rows_of, shape_of
from bound3d_ray.store.files import Entry, read_range

SUFFIXES = (".xyz", ".xyzrgb", ".xyzn", ".pts")
SHARED_SUFFIXES = (".txt", ".csv", ".asc")
_FEWEST_ROWS = 100  # fewer are a matrix or a list of clicks
_MOST_CLICKS = 2000  # rows of positions and words; more are a cloud with its classes


def read_fields(file: Entry) -> Fields:
    text = plain_text(read_checked(file.path, lambda head: check_rows(head, file.size)))
    with parsing(file.path):
        shape = shape_of(text)
        if cause := _other_table(file.path, shape):
            raise ValueError(cause)
        rows = rows_of(text, shape)
        above = [line for line in (line.strip(",;\t ") for line in shape.above) if line]
        if above and above[-1].isdecimal():  # as in Leica's PTS
            check_points(promised := int(above[-1]))
            if len(rows) < promised:
                raise ValueError(f"truncated: {len(rows):,} of {promised:,} points are there")
        return _named(rows, shape, file.path.lower().endswith(".pts"))


def read_unit(file: Entry) -> float | None:
    """Metres to the unit that the header names, if it does."""
    with parsing(file.path):
        text = plain_text(read_range(file.path, 0, SNIFFED_BYTES))
        if not text.translate(None, b"0123456789+-.,;e \t\n"):  # no header
            return None
        header = header_of(shape_of(text))
        return header.unit() if header else None


def looks_like_cloud(file: Entry) -> bool:
    """From its first rows, for the suffixes that other files have too."""
    head = read_range(file.path, 0, SNIFFED_BYTES) if file.size > 5 * _FEWEST_ROWS else b""
    try:
        shape = shape_of(text := plain_text(head))
    except ValueError:
        return False
    lines = len(text.splitlines()) * file.size / len(head) - len(shape.above)
    count, names = round(lines * shape.row_share), _names(shape)
    if count < _FEWEST_ROWS or _other_table(file.path, shape):
        return False
    if colour_names(names) or not shape.has_words:
        return True
    if "scene" in names or (names and not position_names(names)):
        return False
    are_clicks = re.search(r"(?i)(click|pick)[^/]*(/[^/]*)?$", file.path) or count < _MOST_CLICKS
    numbers = _numeric(shape.first_rows, shape)[1]
    return not are_clicks or (not names and "red" in guessed_fields(numbers))


def check_rows(head: bytes, size: int) -> None:
    """Text has no header to count its points, but its size and first rows tell."""
    check_points(size * len(plain_text(head).splitlines()) // len(head))


def _names(shape: Shape) -> list[str]:
    header = header_of(shape)
    return header.names if header else []


def _numeric(rows: Floats, shape: Shape) -> tuple[list[int], Floats]:
    """The columns that hold numbers, and those numbers."""
    words = [column for column in shape.words if np.isnan(rows[:, column]).mean() > 0.5]
    columns = [column for column in range(shape.columns) if column not in words]
    return columns, rows[:, columns] if words else rows


def _other_table(path: str, shape: Shape) -> str | None:
    """What it is, if it is no cloud."""
    is_colmap = re.search(r"(?i)/(points3d|images)\.txt$", path)
    if is_colmap and (shape.is_ragged or re.search("POINT3D_ID", "".join(shape.above))):
        return "part of a COLMAP model, not a scan; give its dense cloud, such as fused.ply"
    if is_camera_path(path, _numeric(shape.first_rows, shape)[1], _names(shape)):
        return "a camera path, not a scan; if it is a scan, name its columns in a header"
    return None


def _named(rows: Floats, shape: Shape, intensity_first: bool) -> Fields:
    (columns, numbers), names = _numeric(rows, shape), _names(shape)
    if len(names) == shape.columns - 1 and (0 not in columns or counts_rows(rows[:, 0])):
        names = ["", *names]  # R leaves the column of row names out of its header
    while len(names) > shape.columns and not names[-1]:
        names.pop()
    if position_names(names) and max(columns) < len(names) <= shape.columns:
        return _by_header(rows, names, columns)
    for triple in filter(None, (position_names(names), colour_names(names))):
        if tuple(names[names.index(triple[0]) :][:3]) != triple:
            raise ValueError(
                f"its header has {len(names)} names for {shape.columns} columns; "
                "give each column one name, without spaces"
            )
    if len(columns) < 3:
        raise ValueError("fewer than three of its columns hold numbers")
    return guessed_fields(numbers, intensity_first)


def _by_header(rows: Floats, names: list[str], numeric: list[int]) -> Fields:
    for axis in position_names(names) or ():
        if names.count(axis) > 1:
            raise ValueError(f"its header names {axis!r} twice")
    unknown = [column for column in numeric if not has_known_meaning(names[column], names)]
    colour = None if colour_names(names) else find_colour(rows, unknown)
    if colour is not None:
        names = [*names[:colour], *RGB, *names[colour + 3 :]]
    words = np.broadcast_to(np.array(""), len(rows))  # only that there are some matters
    fields = {
        name: rows[:, column] if column in numeric else words
        for column, name in enumerate(names)
        if name
    }
    return fields if colour is None else GuessedFields(fields)
