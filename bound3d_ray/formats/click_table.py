"""Clicks in CSV files, as programs and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from bound3d_ray.errors import InputError
from bound3d_ray.formats.cells import real, whole
from bound3d_ray.formats.pick_list import parse_picks
from bound3d_ray.store.files import read_text

_SEPARATORS = ",;\t| "
_PLACES = (("x", "y", "z"), ("index",), ("view", "u", "v"))
_COLUMNS = {"label", "scene", "object", "role"}.union(*_PLACES)
_UNIT = r"(?:[cm]?m|ft|in|px|pixels?|met(?:re|er)s?|feet|text|-)"
CORRECTION = "correction"  # as a click's `role`
_LATEST_HEADER = 50  # lines
_FORMULA = re.compile(r"'*[-=+@\t\r]")


class Click(NamedTuple):
    """A class, and one of the three ways to say where."""

    line: int
    label: str
    position: tuple[float, float, float] | None = None
    point: int | None = None  # a row of the scan
    pixel: tuple[str, float, float] | None = None  # view, u, v


class Row(NamedTuple):
    line: int
    cells: dict[str, str]  # by column, in lower case; '' holds what lies beyond the header
    is_pick: bool = False  # whether it is from a list without a header


class NoClicksError(InputError):
    """The file is empty, or some other kind of text."""


def as_text(name: str) -> str:
    """A name as a cell that no spreadsheet takes for a formula. Reading undoes it."""
    return f"'{name}" if _FORMULA.match(name) else name


def _unquoted(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def read_rows(path: str) -> list[Row]:
    return parse_rows(path, read_text(path))


def parse_rows(path: str, text: str) -> list[Row]:
    lines = io.StringIO(text.replace("\0", ""), newline=None).readlines()
    if not any(line.strip() for line in lines):
        raise NoClicksError(f"{path}: the click file is empty")
    try:
        if found := find_header(path, lines):
            return list(_rows(lines, *found))
        if picks := parse_picks(path, lines):
            return [Row(line, cells, is_pick=True) for line, cells in picks]
        raise NoClicksError(f"{path}: no header line with `label` and x,y,z or index or view,u,v")
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file: {error}") from error


def parse_click(path: str, row: Row) -> Click:
    cells = row.cells
    try:
        if cells.get(""):
            raise ValueError("more cells than the header has; do decimal commas lack quotes?")
        click = Click(row.line, cells["label"])
        match next((place for place in _PLACES if all(map(cells.get, place))), None):
            case ("x", "y", "z"):
                return click._replace(
                    position=(real(cells["x"]), real(cells["y"]), real(cells["z"]))
                )
            case ("index",):
                return click._replace(point=whole(cells["index"]))
            case ("view", "u", "v"):
                return click._replace(pixel=(cells["view"], real(cells["u"]), real(cells["v"])))
        raise ValueError("the row has no complete x,y,z or index or view,u,v")
    except ValueError as error:
        raise InputError(f"{path}, line {row.line}: {error}") from error


def _split(lines: list[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def column_names(cells: list[str]) -> list[str]:
    names = (cell.strip().strip("#/\ufeff").strip().lower() for cell in cells)
    return [re.sub(rf"\s*[(\[]{_UNIT}[)\]]$", "", name) for name in names]


def find_header(path: str, lines: list[str]) -> tuple[int, str, list[str]] | None:
    for number, line in enumerate(lines[:_LATEST_HEADER]):
        for separator in _SEPARATORS:
            names = column_names(next(_split([line], separator), []))
            if "label" in names and any(set(place) <= set(names) for place in _PLACES):
                for name in _COLUMNS.intersection(names):
                    if names.count(name) > 1:
                        raise InputError(
                            f"{path}, line {number + 1}: two columns are named {name!r}"
                        )
                return number, separator, names
    return None


def _rows(lines: list[str], start: int, separator: str, header: list[str]) -> Iterator[Row]:
    reader = _split(lines[start + 1 :], separator)
    for cells in reader:
        cells = [_unquoted(cell.strip()) for cell in cells]
        by_column = dict.fromkeys(_COLUMNS.intersection(header), "")
        by_column |= {
            name: cell for name, cell in zip(header, cells, strict=False) if name in _COLUMNS
        }
        is_comment = (
            cells and cells[0].startswith(("#", "```")) and sum(map(bool, by_column.values())) <= 1
        )
        # A row of units, or a blank one.
        has_units = all(
            re.fullmatch(rf"(?i)[(\[]?{_UNIT}?[)\]]?", cell) for cell in by_column.values()
        )
        if not has_units and not is_comment and column_names(cells) != header:
            yield Row(start + 1 + reader.line_num, by_column | {"": "".join(cells[len(header) :])})


def encode_table(header: list[str], rows: Iterable[list[object]]) -> bytes:
    """As CSV, in which no name is taken for a formula."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(header)
    table.writerows([as_text(c) if isinstance(c, str) else c for c in row] for row in rows)
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the mark
