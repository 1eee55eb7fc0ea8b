"""Takes a filled-in table of suggestions into the click files."""

from collections import defaultdict

from bound3d_ray.annotation.click_book import ClickBook, clicks_in
from bound3d_ray.cluster.observer import Observer
from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_table import Click, Row, read_rows
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import choose_scans
from bound3d_ray.settings import ScanSettings
from bound3d_ray.store.files import absolute


def add_answers(
    root: str,
    table: str,
    clicks: str,
    classes_file: str | None,
    settings: ScanSettings,
    observer: Observer,
) -> None:
    """Nothing is written unless every answer can be."""
    scans, names = choose_scans(root, None, settings)
    classes = read_classes(classes_file) if classes_file else None
    rows, by_scene = read_rows(table := absolute(table)), defaultdict[str, list[Row]](list)
    answered = [row for row in rows if row.cells["label"]]
    if not answered:
        raise InputError(f"{table}: no row has its `label` filled in")
    for row in answered:
        written = row.cells.get("scene") or (next(iter(scans)) if len(scans) == 1 else "")
        if not (scene := names.match(written)):
            raise InputError(f"{table}, line {row.line}: {root} has no scene {written!r}")
        by_scene[scene].append(row)
    answers: dict[str, list[Click]] = {
        scene: clicks_in(scene, table, scene_rows, classes).clicks
        for scene, scene_rows in by_scene.items()
    }
    added = ClickBook(clicks, scans, names, classes).add(answers)
    observer.say(
        f"Added {added:,} click(s) to {absolute(clicks)}; {len(answered) - added:,} were there "
        f"already, and {len(rows) - len(answered):,} row(s) have no label. Run `label` again."
    )
