"""Reads a scene's clicks from the files that were found for it."""

import difflib
import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from bound3d_ray.clicks.kinds import DrawnClicks, GivenClicks, NoClicks, SceneClicks
from bound3d_ray.errors import Failure, InputError
from bound3d_ray.formats.captures.frames import stem_of
from bound3d_ray.formats.click_table import (
    CORRECTION,
    Click,
    NoClicksError,
    Row,
    parse_click,
    parse_rows,
    read_rows,
)
from bound3d_ray.scene import NONE, class_key
from bound3d_ray.store.files import Entry, read_text


@dataclass(frozen=True)
class OwnFile:
    scene: str
    file: Entry
    classes: list[str] | None


@dataclass(frozen=True)
class SeveralFiles:
    """The first holds the scene's clicks, provided that the others have none that it lacks."""

    first: OwnFile
    others: "list[OwnFile | ClassFiles]"


@dataclass(frozen=True)
class TableRows:
    """The scene's part of a table that has been read."""

    scene: str
    path: str
    rows: list[Row]
    classes: list[str] | None


@dataclass(frozen=True)
class ClassFiles:
    """Each named after the class of its picks."""

    scene: str
    folder: str
    files: list[Entry]
    classes: list[str] | None
    is_shared: bool  # whether the folder may hold other files, such as other scenes' clicks


Located = OwnFile | SeveralFiles | TableRows | ClassFiles | DrawnClicks | NoClicks | Failure


def read_clicks(located: Located) -> SceneClicks | Failure:
    try:
        match located:
            case OwnFile(scene, file, classes):
                return read_clicks(TableRows(scene, file.path, read_rows(file.path), classes))
            case TableRows(scene, path, []):
                return NoClicks(f"{path}: no clicks for {scene}")
            case TableRows(scene, path, rows, classes):
                return _given(scene, path, rows, classes)
            case ClassFiles():
                return _by_class(located) or no_file(located.folder, located.scene)
            case SeveralFiles():
                return _first_of(located)
    except InputError as error:
        return Failure(str(error))
    return located


def no_file(folder: str, scene: str) -> NoClicks:
    return NoClicks(f"{folder}/{scene}.csv: no such click file")


def replacement_line(clicks: Iterable[Click]) -> str:
    """A file with this line stands for the other files, while they hold just these clicks."""
    digest = hashlib.sha256(repr(sorted(repr(click[1:]) for click in clicks)).encode())
    return f"# Replaces the other click files of this scene ({digest.hexdigest()[:8]})"


def other_clicks(found: SeveralFiles) -> dict[str, list[Click]]:
    """By file or folder. Notes that are named after the scene hold none."""
    clicks = {}
    for other in found.others:
        with suppress(NoClicksError):
            if isinstance(other, OwnFile):
                rows = read_rows(path := other.file.path)
                clicks[path] = _given(other.scene, path, rows, other.classes).clicks if rows else []
            elif given := _by_class(other):
                clicks[f"{other.folder}/{other.scene}"] = given.clicks
    return clicks


def _first_of(found: SeveralFiles) -> GivenClicks:
    first, others = found.first, other_clicks(found)
    text = read_text(path := first.file.path)
    given = _given(first.scene, path, parse_rows(path, text), first.classes)
    known = {click[1:] for click in given.clicks}
    adding = [place for place, clicks in others.items() if {c[1:] for c in clicks} - known]
    if adding and replacement_line(chain.from_iterable(others.values())) not in text:
        raise InputError(
            f"{path} and {' and '.join(adding)}: two click files for one scene; join them into one"
        )
    return given


def _given(scene: str, path: str, rows: list[Row], classes: list[str] | None) -> GivenClicks:
    if not rows:
        raise InputError(f"{path}: no clicks for {scene}")
    spelling = {class_key(name): name for name in classes or ()}
    if _are_bare(rows) and class_key(stem_of(path)) not in spelling:
        raise InputError(
            f"{path}: no header, and the picks have no class; add a header with `label`, "
            "rename each pick to its class, or save a folder with one file for each class"
        )
    rows = _named_after(path, rows) if _are_bare(rows) else rows
    objects = {row.line: class_key(name) for row in rows if (name := row.cells.get("object"))}
    corrects = any(class_key(row.cells.get("role", "")) == CORRECTION for row in rows)
    return GivenClicks(path, [_spelt(path, row, spelling) for row in rows], (), objects, corrects)


def _by_class(found: ClassFiles) -> GivenClicks | None:
    spelling = {class_key(name): name for name in found.classes or ()}
    tables = {}
    for file in found.files:
        try:
            rows = read_rows(file.path)
        except NoClicksError:  # notes, a list of classes, or a class without picks
            continue
        if _are_bare(rows) or not found.is_shared:
            tables[file.path] = _named_after(file.path, rows)
    # One file, such as picking_list.txt, is seldom named after a class.
    if not any(tables.values()) or (found.is_shared and len(tables) == 1 and not spelling):
        return None
    rows_of = [(path, row) for path, rows in tables.items() for row in rows]
    clicks = [
        _spelt(*path_and_row, spelling)._replace(line=n) for n, path_and_row in enumerate(rows_of)
    ]
    return GivenClicks(found.folder, clicks, [f"{path}, line {row.line}" for path, row in rows_of])


def _are_bare(rows: list[Row]) -> bool:
    return all(row.is_pick and not row.cells["label"] for row in rows)


def _named_after(path: str, rows: list[Row]) -> list[Row]:
    return [
        row._replace(cells=row.cells | {"label": row.cells["label"] or stem_of(path)})
        if row.is_pick
        else row
        for row in rows
    ]


def _spelt(path: str, row: Row, spelling: dict[str, str]) -> Click:
    """With its label as the classes spell it, or without classes in lower case."""
    click = parse_click(path, row)
    key = class_key(click.label)
    if row.is_pick and spelling and key not in spelling:  # as in `chair 2`
        key = re.sub(r"[ _#-]*\d+$", "", key) or key
    if key and spelling and key not in spelling and key != NONE:
        close = difflib.get_close_matches(key, list(spelling.values()), 1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise InputError(f"{path}, line {row.line}: {click.label!r} is not in --classes{hint}")
    return click._replace(label=spelling.get(key, key))
