"""A collection's click files, open for changes. Each change is on disk when its call returns."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from bound3d_ray.annotation.history import Change, History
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
from bound3d_ray.clicks.progress import editing
from bound3d_ray.clicks.sources import ClickSource
from bound3d_ray.errors import Failure, InputError, UsageError
from bound3d_ray.formats.click_sheet import Sheet
from bound3d_ray.formats.click_table import Click, Row
from bound3d_ray.formats.scans import Scan, SceneNames
from bound3d_ray.scene import class_key
from bound3d_ray.store.files import absolute, concurrently, list_files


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
        self.root, self._names, self._classes = absolute(source), names, classes
        self._scenes, there = list(scans), list_files(self.root)
        self._is_table = "" in there if there else self.root.lower().endswith(".csv")
        self._located: Mapping[str, Located] = {}
        self._sheet: Sheet | None = None
        self._history = History()
        if there and (not self._is_table or self._read(self._scenes[0]).rows):
            self._located = ClickSource(names, classes).in_files(self.root, there, list(names))

    def path(self, scene: str) -> str:
        found = self._located.get(scene)
        if isinstance(found := found.first if isinstance(found, SeveralFiles) else found, OwnFile):
            return found.file.path
        return self.root if self._is_table else f"{self.root}/{scene}.csv"

    def survey(self) -> tuple[dict[str, int], set[str]]:
        """Each scene's number of clicks when the files were opened, and all their classes."""
        found = zip(
            self._located, concurrently(read_clicks, self._located.values(), self.root), strict=True
        )
        given = {scene: got.clicks for scene, got in found if isinstance(got, GivenClicks)}
        classes = {click.label for clicks in given.values() for click in clicks}
        return {scene: len(clicks) for scene, clicks in given.items()}, classes - {""}

    def clicks(self, scene: str) -> GivenClicks:
        """What `label` would read now."""
        sheet = self._read(scene)
        several = self._located.get(scene)
        if isinstance(several, SeveralFiles) and isinstance(found := read_clicks(several), Failure):
            raise InputError(found.cause)
        return self._in(sheet, [scene])[scene] if sheet.data else self._elsewhere(scene)

    def add(self, clicks: Mapping[str, Sequence[Click]], correct: bool = False) -> int:
        """A click replaces any at its very position. Returns how many were not there already."""
        sheets, added = list[tuple[Sheet, Sheet]](), list[tuple[str, Click]]()
        with editing(self.root):
            for scenes in self._by_file(clicks):
                before, sheet = self._editable(scenes[0])
                old = self._in(sheet, scenes)
                new, outdated = _differences(old, clicks)
                if new:
                    after = sheet.without(outdated).with_clicks(new, self._is_table, correct)
                    self._check(after, old, outdated, new)
                    sheets.append((before, after))
                    added += new
            if added:  # only now, so that one bad file leaves all as they were
                self._commit(Change(f"the click on {added[0][1].label}", added[0][0], sheets))
        return len(added)

    def remove(self, scene: str, unwanted: Click) -> None:
        with editing(self.root):
            before, sheet = self._editable(scene)
            old = self._in(sheet, [scene])
            if lines := {click.line for click in old[scene].clicks if click[1:] == unwanted[1:]}:
                self._check(after := sheet.without(lines), old, lines, [])
                what = f"the removal of a click on {unwanted.label}"
                self._commit(Change(what, scene, [(before, after)]))

    def change(self, scene: str, click: Click, name: str) -> None:
        what = f"the change of a click from {click.label} to {name}"
        self._relabel(what, [scene], lambda other: other[1:] == click[1:], name)

    def rename(self, old: str, new: str) -> int:
        """In the files of all scenes, also those that are not open. Returns the clicks changed."""
        what, key = f"the renaming of {old} to {new}", class_key(old)
        return self._relabel(what, list(self._names), lambda c: class_key(c.label) == key, new)

    def undo(self) -> Change | None:
        with editing(self.root):
            return self._history.undo()

    def redo(self) -> Change | None:
        with editing(self.root):
            return self._history.redo()

    def _relabel(
        self, what: str, chosen: list[str], is_meant: Callable[[Click], bool], name: str
    ) -> int:
        sheets, count = list[tuple[Sheet, Sheet]](), 0
        with editing(self.root):
            for scenes in self._by_file(chosen):
                before, sheet = self._editable(scenes[0])
                old = self._in(sheet, scenes)
                new = [
                    (s, c._replace(label=name)) for s in old for c in old[s].clicks if is_meant(c)
                ]
                if lines := {click.line for _, click in new}:
                    if after := sheet.with_label(lines, name):
                        self._in(after, scenes)  # which refuses a class that is not listed
                    else:
                        after = sheet.without(lines).with_clicks(new, self._is_table)
                        self._check(after, old, lines, new)
                    sheets.append((before, after))
                    count += len(new)
            if sheets:
                self._commit(Change(what, chosen[0] if len(chosen) == 1 else "", sheets))
        return count

    def _by_file(self, scenes: Iterable[str]) -> list[list[str]]:
        by_file = defaultdict[str, list[str]](list)
        for scene in scenes:
            by_file[self.path(scene)].append(scene)
        return list(by_file.values())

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

    def _commit(self, change: Change) -> None:
        self._history.commit(change)
        self._sheet = change.sheets[-1][1]


def _differences(
    old: Mapping[str, GivenClicks], clicks: Mapping[str, Sequence[Click]]
) -> tuple[list[tuple[str, Click]], set[int]]:
    """The clicks that are not there yet, and the lines of those that they replace."""
    new, outdated = list[tuple[str, Click]](), set[int]()
    for scene, given in old.items():
        wanted = {_place(click): click for click in clicks[scene]}
        for click in given.clicks:
            same = wanted.get(_place(click))
            if same and class_key(same.label) == class_key(click.label):
                del wanted[_place(click)]
            elif same:
                outdated.add(click.line)
        new += [(scene, click) for click in wanted.values()]
    return new, outdated


def _place(click: Click) -> object:
    return click.position or click.pixel or click.point
