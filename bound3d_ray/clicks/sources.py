"""Finds each scene's clicks: in a folder, in one table, or by a budget."""

import difflib
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from bound3d_ray.clicks.budgets import Budget, FieldBudget, ListedBudget, parse_budget
from bound3d_ray.clicks.files import ClassFiles, Located, OwnFile, SeveralFiles, TableRows, no_file
from bound3d_ray.clicks.kinds import DrawnClicks
from bound3d_ray.errors import Failure, InputError, UsageError
from bound3d_ray.formats.click_table import Row, read_rows
from bound3d_ray.formats.datasets.scannet_points import is_point_list, read_point_lists
from bound3d_ray.formats.scans import Scan, SceneNames
from bound3d_ray.formats.truth import TruthSource, classes_of
from bound3d_ray.scene import class_key
from bound3d_ray.store.files import Entry, absolute, list_files

_SUFFIXES = (".csv", ".tsv", ".txt", ".xyz", ".asc")  # by preference
_NOTES = ("readme", "notes", "classes", "scenes", "license")
_MOST_COMPARISONS = 100_000


class ClickSource:
    def __init__(self, names: SceneNames, classes: list[str] | None) -> None:
        self._names = names
        self.classes = classes  # those listed; after a budget, perhaps a data set's own
        self.notes: list[str] = []
        self._strays: dict[str, str] = {}  # where there are clicks, by a name that no scan has

    def locate(
        self, source: str, scans: Mapping[str, Scan], truth: Mapping[str, TruthSource] | None
    ) -> dict[str, Located]:
        """It reads no file but a lone one. `read_clicks` makes clicks of what it returns."""
        if budget := parse_budget(source):
            return self._from_truth(dict.fromkeys(scans, budget), scans, truth, source)
        if not (files := list_files(source := absolute(source))):
            raise UsageError(
                f"{source}: no click file there, nor a budget such as per-object or 20"
            )
        if "" in files and files[""].size and is_point_list(source):
            lists = read_point_lists(source).items()
            budgets = {
                self._names.match(n): ListedBudget("listed", points=points) for n, points in lists
            }
            return self._from_truth(budgets, scans, truth, source)
        return self.in_files(source, files, list(scans))

    def in_files(
        self, source: str, files: Mapping[str, Entry], scenes: list[str]
    ) -> dict[str, Located]:
        """`files` is the listing of `source`."""
        if "" in files:
            return self._from_table(source, scenes)
        return self._from_folder(source, files, scenes)

    def misnamed(
        self, unclicked: Collection[str], stored: Collection[str] = ()
    ) -> dict[str, Failure]:
        """For clicks that match no scan, the scene without clicks whose name is nearest.

        Those of a scene that is `stored` without its scan are no riddle.
        """
        if not (self._strays and unclicked):
            return {}
        known, suspects = SceneNames(stored), list(unclicked)
        strays = {name: place for name, place in self._strays.items() if not known.match(name)}
        if len(strays) * len(suspects) > _MOST_COMPARISONS:
            meant = dict.fromkeys(suspects, min(strays))
        elif len(strays) >= len(suspects):
            meant = {scene: _nearest(scene, strays) for scene in suspects}
        else:
            meant = {_nearest(name, suspects): name for name in strays}
        return {
            scene: Failure(
                f"{strays[name]}: matches no scan, and {scene} has no clicks; give the two one "
                "name, or move those clicks away to have the scene labelled without any"
            )
            for scene, name in meant.items()
        }

    def _from_truth(
        self,
        budgets: Mapping[str, Budget] | Mapping[str | None, Budget],
        scans: Mapping[str, Scan],
        truth: Mapping[str, TruthSource] | None,
        source: str,
    ) -> dict[str, Located]:
        is_field = any(isinstance(budget, FieldBudget) for budget in budgets.values())
        found = scans if truth is None or is_field else truth
        classes = self.classes = self.classes or classes_of(found.values())
        if classes is None:
            raise UsageError("a budget needs --classes, to name the indices in the ground truth")

        def locate(scene: str) -> Located:
            if scene not in budgets:
                return Failure(f"{source}: no clicks for {scene}")
            if scene not in found:
                return Failure(f"{scans[scene].path}: --truth has no ground truth for {scene}")
            return DrawnClicks(budgets[scene], found[scene], classes)

        return {scene: locate(scene) for scene in scans}

    def _from_folder(
        self, folder: str, files: Mapping[str, Entry], scenes: list[str]
    ) -> dict[str, Located]:
        by_scene: dict[str, list[tuple[int, Entry]]] = defaultdict(list)
        by_class: dict[str, list[Entry]] = defaultdict(list)
        unmatched = []
        for relative, entry in files.items():
            stem, suffix = posixpath.splitext(relative)
            if suffix.lower() not in _SUFFIXES:
                continue
            if scene := self._names.match(stem):
                by_scene[scene].append((_SUFFIXES.index(suffix.lower()), entry))
            elif scene := self._names.match(posixpath.dirname(stem)):
                by_class[scene].append(entry)
            else:
                unmatched.append(entry)
                if suffix.lower() == ".csv" or class_key(posixpath.basename(stem)) not in _NOTES:
                    self._strays[stem] = entry.path
        if len(scenes) == 1 and scenes[0] not in by_scene.keys() | by_class.keys():
            beside = [entry for entry in unmatched if posixpath.dirname(entry.path) == folder]
            return {scenes[0]: ClassFiles(scenes[0], folder, beside, self.classes, True)}
        if tables := [entry.path for entry in unmatched if entry.path.lower().endswith(".csv")]:
            self.notes.append(f"{len(tables)} click file(s) match no scan, such as {tables[0]}")

        def locate(scene: str) -> Located:
            found: list[OwnFile | ClassFiles] = [
                OwnFile(scene, file, self.classes) for _, file in sorted(by_scene[scene])
            ]
            if scene in by_class:
                found.append(ClassFiles(scene, folder, by_class[scene], self.classes, False))
            match found:
                case [OwnFile() as first, _, *_]:
                    return SeveralFiles(first, found[1:])
                case [only]:
                    return only
            return no_file(folder, scene)

        return {scene: locate(scene) for scene in scenes}

    def _from_table(self, path: str, scenes: list[str]) -> dict[str, Located]:
        by_scene: dict[str | None, list[Row]] = defaultdict(list)
        try:
            rows = read_rows(path)
        except InputError as error:
            return dict.fromkeys(scenes, Failure(str(error)))
        for row in rows:
            if written := row.cells.get("scene"):
                by_scene[scene := self._names.match(written)].append(row)
                if not scene:
                    self._strays.setdefault(written, f"{path}, line {row.line} ({written!r})")
            elif len(scenes) == 1:
                by_scene[scenes[0]].append(row)
            else:
                raise UsageError(
                    f"{path}, line {row.line}: with several scans, each click needs a `scene`"
                )
        if unmatched := by_scene.pop(None, None):
            line, name = unmatched[0].line, unmatched[0].cells["scene"]
            self.notes.append(
                f"{path}: {len(unmatched)} click(s) match no scan, such as {name!r} on line {line}"
            )
        return {scene: TableRows(scene, path, by_scene[scene], self.classes) for scene in scenes}


def _nearest(name: str, others: Iterable[str]) -> str:
    return difflib.get_close_matches(name, others, 1, 0)[0]
