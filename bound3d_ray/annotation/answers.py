"""Takes a filled-in table of suggestions into the click files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from os.path import commonprefix

import numpy as np

from bound3d_ray.annotation.click_book import ClickBook, clicks_in
from bound3d_ray.clicks.placement import place_clicks
from bound3d_ray.cluster.observer import Observer
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_table import Click, read_rows
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.formats.scans import choose_scans
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.scans.loading import cloud_loader
from bound3d_ray.settings import Settings
from bound3d_ray.store.files import absolute


def add_answers(
    root: str, table: str, clicks: str, classes_file: str | None, config: Config, observer: Observer
) -> dict[str, str]:
    """Returns why any rows were left out, by their line. The others are added."""
    scans, names = choose_scans(root, None, config.scans)
    classes = read_classes(classes_file) if classes_file else None
    rows, answers = read_rows(table := absolute(table)), defaultdict[str, list[Click]](list)
    answered, left_out = [row for row in rows if row.cells["label"]], dict[int, str]()
    if not answered:
        raise InputError(f"{table}: no row has its `label` filled in")
    for row in answered:
        written = row.cells.get("scene") or (next(iter(scans)) if len(scans) == 1 else "")
        try:
            if not (scene := names.match(written)):
                raise InputError(f"{root} has no scene {written!r}")
            answers[scene] += clicks_in(scene, table, [row], classes).clicks
        except InputError as error:
            left_out[row.line] = str(error).removeprefix(f"{table}, line {row.line}: ")
    for scene, given in answers.items():
        left_out |= _misplaced(scans[scene], given, config)
    usable = {s: [c for c in given if c.line not in left_out] for s, given in answers.items()}

    book = ClickBook(clicks, scans, names, classes)
    known, added = book.survey()[1], book.add(usable)
    for note in () if classes else _likely_typos(chain.from_iterable(usable.values()), known):
        observer.say(f"Note: {table}, {note}")
    repeated, empty = len(answered) - len(left_out) - added, len(rows) - len(answered)
    observer.say(
        f"Added {added:,} click(s) to {absolute(clicks)}; {repeated:,} were there already, "
        f"{len(left_out):,} were left out, and {empty:,} row(s) have no label. Run `label` again."
    )
    return {f"{table}, line {line}": cause for line, cause in sorted(left_out.items())}


def _misplaced(scan: Scan, clicks: list[Click], settings: Settings) -> dict[int, str]:
    """A pixel's place is checked when it is labelled."""
    if not (placed := [click for click in clicks if not click.pixel]):
        return {}
    try:
        loaded = cloud_loader(scan, settings, Stopwatch()).load()
    except InputError as error:
        return dict.fromkeys((click.line for click in placed), str(error))
    for at, click in enumerate(placed):
        if click.position:
            x, y, z = loaded.axes.upright(np.array([click.position]))[0]
            placed[at] = click._replace(position=(x, y, z))
    unnamed = [click._replace(label="") for click in placed]  # a later answer replaces an earlier
    return place_clicks(loaded.nodes, unnamed, settings.clicks.snap_distance, loaded.rows)[1]


def _likely_typos(clicks: Iterable[Click], known: set[str]) -> Iterator[str]:
    lines = {click.label: click.line for click in reversed([*clicks])}
    for name in sorted(lines.keys() - known):
        if near := sorted(
            other for other in known | lines.keys() if _is_one_letter_from(name, other)
        ):
            yield (
                f"line {lines[name]}: the new class {name!r} is one letter from {near[0]!r}; "
                "if that is a slip, mend the row and run this again"
            )


def _is_one_letter_from(name: str, other: str) -> bool:
    """By one letter more, fewer or other, or by two that are swapped."""
    start = len(commonprefix([name, other]))
    rest, others = name[start:], other[start:]
    ends = (rest[1:], others[1:]), (rest[1:], others), (rest, others[1:])
    return name != other and any(a == b for a, b in (*ends, (rest[1::-1] + rest[2:], others)))
