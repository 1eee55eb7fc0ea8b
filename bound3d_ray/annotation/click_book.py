"""A collection's click files, open for changes. Each change is on disk when its call returns."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bound3d_ray.clicks.budgets import parse_budget
from bound3d_ray.clicks.files import (
    ClassFiles,
    Located,
    OwnFile,
    SeveralFiles,
    TableRows,
    other_clicks,
    read_clicks,
    replacement_line,
)
from bound3d_ray.clicks.kinds import GivenClicks, NoClicks
from bound3d_ray.clicks.sources import ClickSource
from bound3d_ray.errors import Failure, InputError, UsageError
from bound3d_ray.formats.click_sheet import Sheet
from bound3d_ray.formats.click_table import Click, Row
from bound3d_ray.formats.scans import Scan, SceneNames
from bound3d_ray.scene import class_key
from bound3d_ray.store.files import absolute, concurrently, list_files

_UNDO_STEPS = 50


class _Change(NamedTuple):
    scene: str
    before: Sheet
    after: Sheet


def clicks_in(scene: str, path: str, rows: list[Row], classes: list[str] | None) -> GivenClicks:
    found = read_clicks(TableRows(scene, path, rows, classes))
    if isinstance(found, Failure | NoClicks):
        raise InputError(found.cause)
    assert isinstance(found, GivenClicks)
    return found


class ClickBook:
    def __init__(
        self, source: str, scans: Mapping[str, Scan], names: SceneNames, classes: list[str] | None
    ) -> None:
        """`source` is a folder or one table, as for `label`. It need not exist yet."""
        if parse_budget(source):
            raise UsageError(f"--clicks {source}: name a folder or a CSV to keep the clicks in")
        self._root, self._names, self._classes = absolute(source), names, classes
        self._scenes, there = list(scans), list_files(self._root)
        self._is_table = "" in there if there else self._root.lower().endswith(".csv")
        self._located: Mapping[str, Located] = {}
        self._sheet: Sheet | None = None
        self._changes = deque[_Change](maxlen=_UNDO_STEPS)
        if there and (not self._is_table or self._read(self._scenes[0]).rows):
            self._located = ClickSource(names, classes).locate(self._root, scans, None)

    def path(self, scene: str) -> str:
        found = self._located.get(scene)
        if isinstance(found := found.first if isinstance(found, SeveralFiles) else found, OwnFile):
            return found.file.path
        return self._root if self._is_table else f"{self._root}/{scene}.csv"

    def clicked_classes(self) -> set[str]:
        found = concurrently(read_clicks, self._located.values(), self._root)
        given = (outcome.clicks for outcome in found if isinstance(outcome, GivenClicks))
        return {click.label for clicks in given for click in clicks} - {""}

    def clicks(self, scene: str) -> GivenClicks:
        """What `label` would read now."""
        sheet = self._read(scene)
        several = self._located.get(scene)
        if isinstance(several, SeveralFiles) and isinstance(found := read_clicks(several), Failure):
            raise InputError(found.cause)
        return self._in(sheet, [scene])[scene] if sheet.data else self._elsewhere(scene)

    def add(self, clicks: Mapping[str, Sequence[Click]]) -> int:
        """A click replaces any at its very position. Returns how many were not there already."""
        by_file, count = defaultdict[str, list[str]](list), 0
        for scene in clicks:
            by_file[self.path(scene)].append(scene)
        changes = []
        for scenes in by_file.values():
            before, sheet = self._editable(scenes[0])
            old, new, outdated = self._in(sheet, scenes), list[tuple[str, Click]](), set[int]()
            for scene in scenes:
                wanted = {_place(click): click for click in clicks[scene]}
                for click in old[scene].clicks:
                    same = wanted.get(_place(click))
                    if same and class_key(same.label) == class_key(click.label):
                        del wanted[_place(click)]
                    elif same:
                        outdated.add(click.line)
                new += [(scene, click) for click in wanted.values()]
            if new:
                after = sheet.without(outdated).with_clicks(new, self._is_table)
                self._check(after, old, outdated, new)
                changes.append(_Change(scenes[0], before, after))
                count += len(new)
        for change in changes:  # only now, so that one bad file leaves all as they were
            self._commit(change)
        return count

    def remove(self, scene: str, unwanted: Click) -> None:
        before, sheet = self._editable(scene)
        old = self._in(sheet, [scene])
        if lines := {click.line for click in old[scene].clicks if click[1:] == unwanted[1:]}:
            self._check(after := sheet.without(lines), old, lines, [])
            self._commit(_Change(scene, before, after))

    def undo(self) -> str | None:
        """Takes the last change back, and returns its scene."""
        if not self._changes:
            return None
        scene, before, after = self._changes.pop()
        if self._read(scene).data != after.data:
            raise InputError(f"{after.path}: changed by another program since, so it is left as is")
        before.save()
        self._sheet = before
        return scene

    def _read(self, scene: str) -> Sheet:
        self._sheet = Sheet.read(self.path(scene), self._sheet)
        return self._sheet

    def _elsewhere(self, scene: str) -> GivenClicks:
        """The clicks of a scene that has no file of its own."""
        source = self._located.get(scene)
        found = read_clicks(source) if isinstance(source, ClassFiles | Failure) else None
        if isinstance(found, Failure):
            raise InputError(found.cause)
        return found if isinstance(found, GivenClicks) else GivenClicks(self.path(scene), [])

    def _editable(self, scene: str) -> tuple[Sheet, Sheet]:
        """The file, and the same as a replacement for the scene's other files."""
        sheet, found = self._read(scene), self._located.get(scene)
        if isinstance(found, SeveralFiles):
            self.clicks(scene)  # which checks that they add nothing
            others = [click for clicks in other_clicks(found).values() for click in clicks]
            return sheet, sheet.titled(replacement_line(others)) if others else sheet
        if sheet.data or not (carried := self._elsewhere(scene).clicks):
            return sheet, sheet
        joined = sheet.with_clicks([(scene, click) for click in carried], False)
        return sheet, joined.titled(replacement_line(carried))

    def _in(self, sheet: Sheet, scenes: list[str]) -> dict[str, GivenClicks]:
        rows = {scene: list[Row]() for scene in scenes}
        for row in sheet.rows:
            written = row.cells.get("scene") if self._is_table else None
            lone = self._scenes[0] if self._is_table else scenes[0]
            rows.get((self._names.match(written) if written else lone) or "", []).append(row)
        given = dict.fromkeys(scenes, GivenClicks(sheet.path, []))
        for scene in filter(rows.get, scenes):
            given[scene] = clicks_in(scene, sheet.path, rows[scene], self._classes)
        return given

    def _check(
        self,
        after: Sheet,
        old: Mapping[str, GivenClicks],
        removed: set[int],
        new: list[tuple[str, Click]],
    ) -> None:
        """That `label` will read the clicks that were there, and the new ones."""
        wanted = {s: [c for c in given.clicks if c.line not in removed] for s, given in old.items()}
        for scene, click in new:
            wanted[scene].append(click)
        for scene, found in self._in(after, list(old)).items():
            read, meant = (
                [class_key(c.label) for c in version] for version in (found.clicks, wanted[scene])
            )
            if read != meant:
                raise InputError(
                    f"{after.path}: cannot be changed without changing its other clicks; "
                    "save it as a CSV with the columns x,y,z,label"
                )

    def _commit(self, change: _Change) -> None:
        change.after.save()
        self._sheet = change.after
        self._changes.append(change)


def _place(click: Click) -> object:
    return click.position or click.pixel or click.point
