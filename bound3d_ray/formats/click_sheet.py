"""Edits a click file line by line, so that all else in it stays as its owner wrote it."""

import csv
import io
import os
import re
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bound3d_ray.formats.click_table import (
    CORRECTION,
    Click,
    Row,
    as_text,
    column_names,
    find_header,
    parse_rows,
)
from bound3d_ray.store import files

_BOM = "\ufeff"


@dataclass(frozen=True)
class Sheet:
    path: str
    data: bytes | None  # None where there is no such file
    rows: list[Row]

    @classmethod
    def read(cls, path: str, known: "Sheet | None" = None) -> "Sheet":
        """`known` spares the parsing if the file has not changed since."""
        data = files.read_bytes(path) if files.list_files(path) else None
        if known and (known.path, known.data) == (path, data):
            return known
        text = files.read_text(path) if data else ""
        return cls(path, data, parse_rows(path, text) if text.strip() else [])

    def save(self) -> None:
        if self.data is None:
            files.remove(self.path)
        elif files.is_remote(self.path):
            files.write_bytes(self.path, self.data)
        else:
            target = os.path.realpath(self.path)
            with files.writing(target) as stream:
                stream.write(self.data)
                stream.flush()
                os.fsync(stream.fileno())
                if os.path.exists(target):
                    shutil.copymode(target, stream.name)

    def titled(self, title: str) -> "Sheet":
        """With that line above its header, if it has one."""
        lines = self._lines()
        if any(title in line for line in lines) or not find_header(self.path, lines):
            return self
        return self._of([title + "\n", *lines])

    def without(self, numbers: Collection[int]) -> "Sheet":
        """Takes out the rows that end on these lines."""
        lines = self._lines()
        for end in numbers:
            start = end - 1
            while start and "".join(lines[start:end]).count('"') % 2:  # a cell of several lines
                start -= 1
            start = start if "".join(lines[start:end]).count('"') % 2 == 0 else end - 1
            lines[start:end] = [""] * (end - start)
        return self._of(lines) if numbers else self

    def with_label(self, numbers: Collection[int], name: str) -> "Sheet | None":
        """Gives the rows on these lines another class. None unless they are a table's own lines."""
        lines = self._lines()
        if not (header := find_header(self.path, lines)) or any(
            lines[n - 1].count('"') % 2 for n in numbers
        ):
            return None
        _, separator, columns = header
        for number in numbers:
            text = lines[number - 1].rstrip("\r\n")
            [cells] = csv.reader([text], delimiter=separator, skipinitialspace=True)
            row = {str(at): cell for at, cell in enumerate(cells)}
            row[str(columns.index("label"))] = as_text(name)
            [lines[number - 1]] = _written([row], [*row], separator, lines[number - 1][len(text) :])
        return self._of(lines)

    def with_clicks(
        self, clicks: Sequence[tuple[str, Click]], names_scenes: bool, correct: bool = False
    ) -> "Sheet":
        """Appends them. `names_scenes` gives a file without clicks a `scene` column."""
        lines, role = self._lines(), {"role": CORRECTION} if correct else {}
        new = [_cells(*click) | role for click in clicks]
        newline = found[0] if lines and (found := re.search("\r\n?|\n", lines[0])) else "\n"
        if not any(map(str.strip, lines)):
            lines = ["scene," * names_scenes + "x,y,z,label" + newline]
        lines[-1] += "" if lines[-1].endswith(("\r", "\n")) else newline
        if not (header := find_header(self.path, lines)):  # one of CloudCompare's point lists
            separator = next(mark for mark in ";\t, " if mark in lines[self.rows[0].line - 1])
            added = _written(new, ["label", *"xyz"], separator, newline)
            return self._of(lines + added)

        start, separator, columns = header
        lacks_scene = names_scenes and not self.rows and "scene" not in columns
        if missing := _missing(new, columns) + ["scene"] * lacks_scene + [*role.keys() - columns]:
            for at, line in enumerate(lines):
                if column_names(next(csv.reader([line], delimiter=separator), [])) == columns:
                    lines[at] = separator.join([line.rstrip("\r\n"), *missing]) + newline
        if separator != "," and any("," in row.cells.get("x", "") for row in self.rows[:10]):
            new = [
                record | {a: record[a].replace(".", ",") for a in "xyz" if a in record}
                for record in new
            ]
        added = _written(new, columns + missing, separator, newline)
        if missing or len(self.rows) < 2:
            return self._of(lines + added)
        # A table may hold a whole collection, so only its end is parsed again.
        kept = self.rows[-2].line
        tail = parse_rows(self.path, "".join(lines[: start + 1] + lines[kept:] + added))
        moved = [row._replace(line=row.line + kept - start - 1) for row in tail]
        return replace(self, data=self._encoded(lines + added), rows=self.rows[:-1] + moved)

    def _lines(self) -> list[str]:
        return io.StringIO((self.data or b"").decode("utf-8-sig"), newline="").readlines()

    def _encoded(self, lines: list[str]) -> bytes:
        return (_BOM * (self.data or b"").startswith(_BOM.encode()) + "".join(lines)).encode()

    def _of(self, lines: list[str]) -> "Sheet":
        text = "".join(lines)
        rows = parse_rows(self.path, text) if text.strip() else []
        return Sheet(self.path, self._encoded(lines), rows)


def _cells(scene: str, click: Click) -> dict[str, str]:
    cells = {"scene": as_text(scene), "label": as_text(click.label)}
    if click.position:
        cells |= zip("xyz", map(_number, click.position), strict=True)
    if click.point is not None:
        cells["index"] = str(click.point)
    if click.pixel:
        cells |= zip(("view", "u", "v"), map(str, click.pixel), strict=True)
    return cells


def _number(value: float) -> str:
    return np.format_float_positional(value, trim="-")


def _missing(new: list[dict[str, str]], columns: list[str]) -> list[str]:
    """The columns that some click needs to say where it is."""
    missing: list[str] = []
    for cells in new:
        places = [group for group in ([*"xyz"], ["index"], ["view", *"uv"]) if group[0] in cells]
        if not any({*group} <= {*columns, *missing} for group in places):
            missing += [name for name in places[0] if name not in columns]
    return missing


def _written(
    rows: list[dict[str, str]], columns: list[str], separator: str, newline: str
) -> list[str]:
    text = io.StringIO()
    # Where spaces part the cells, an empty one needs its quotes.
    quoting: Literal[0, 1] = csv.QUOTE_ALL if separator == " " else csv.QUOTE_MINIMAL
    table = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    table.writerows([cells.get(name, "") for name in columns] for cells in rows)
    return [text.getvalue()]
