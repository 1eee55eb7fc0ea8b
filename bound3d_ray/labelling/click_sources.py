"""Finds each scene's clicks: in a folder, in one table, or by a budget."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Mapping

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.click_table import Row, parse_click, read_rows
from bound3d_ray.formats.name_lists import class_key
from bound3d_ray.formats.scans import Scan, SceneNames
from bound3d_ray.formats.truth import TruthFiles, find_truth
from bound3d_ray.labelling.budgets import Budget, parse_budget
from bound3d_ray.labelling.jobs import DrawnClicks, Failure, GivenClicks
from bound3d_ray.store.files import Entry, absolute, concurrently, list_files

Reader = Callable[[str], GivenClicks | DrawnClicks]


class ClickSource:
    def __init__(self, names: SceneNames, classes: list[str] | None) -> None:
        self._names, self._classes = names, classes
        self._spelling = {class_key(name): name for name in classes or ()}
        self.notes: list[str] = []

    def gather(
        self, source: str, scans: Mapping[str, Scan], truth: str | None
    ) -> dict[str, GivenClicks | DrawnClicks | Failure]:
        if budget := parse_budget(source):
            read = self._from_truth(budget, scans, truth)
        elif not (files := list_files(source := absolute(source))):
            raise UsageError(
                f"{source}: no click file there, nor a budget such as per-object or 20"
            )
        elif "" in files:
            read = self._from_table(source, list(scans))
        else:
            read = self._from_folder(source, files)

        def attempt(scene: str) -> GivenClicks | DrawnClicks | Failure:
            try:
                return read(scene)
            except InputError as error:
                return Failure(str(error))

        return dict(zip(scans, concurrently(attempt, scans, source), strict=True))

    def _from_truth(self, budget: Budget, scans: Mapping[str, Scan], root: str | None) -> Reader:
        if (classes := self._classes) is None:
            raise UsageError("a budget needs --classes, to name the indices in the ground truth")
        found = find_truth(absolute(root)) if root else {}

        def read(scene: str) -> DrawnClicks:
            if scene in found:
                return DrawnClicks(budget, found[scene], classes)
            if not root and (cloud := scans[scene].cloud()):
                return DrawnClicks(budget, TruthFiles(cloud), classes)
            raise InputError(
                f"{root or scans[scene].path}: no ground truth for {scene} to click on"
            )

        return read

    def _from_folder(self, folder: str, files: Mapping[str, Entry]) -> Reader:
        by_scene: dict[str | None, list[str]] = defaultdict(list)
        for relative, entry in files.items():
            if relative.lower().endswith(".csv"):
                by_scene[self._names.match(relative[: -len(".csv")])].append(entry.path)
        if unmatched := by_scene.pop(None, None):
            self.notes.append(
                f"{len(unmatched)} click file(s) match no scan, such as {unmatched[0]}"
            )

        def read(scene: str) -> GivenClicks:
            match by_scene.get(scene, []):
                case []:
                    raise InputError(f"{folder}/{scene}.csv: no such click file")
                case [path]:
                    return self._parse(path, read_rows(path), scene)
                case several:
                    raise InputError(f"{' and '.join(several)}: two click files for one scene")

        return read

    def _from_table(self, path: str, scenes: list[str]) -> Reader:
        by_scene: dict[str | None, list[Row]] = defaultdict(list)
        problem = None
        try:
            rows = read_rows(path)
        except InputError as error:
            rows, problem = [], str(error)
        for row in rows:
            if written := row.cells.get("scene"):
                by_scene[self._names.match(written)].append(row)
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

        def read(scene: str) -> GivenClicks:
            if problem:
                raise InputError(problem)
            return self._parse(path, by_scene.get(scene, []), scene)

        return read

    def _parse(self, path: str, rows: list[Row], scene: str) -> GivenClicks:
        if not rows:
            raise InputError(f"{path}: no clicks for {scene}")
        clicks = []
        for row in rows:
            click = parse_click(path, row)
            key = class_key(click.label)
            if key and self._classes is not None and key not in self._spelling:
                close = difflib.get_close_matches(key, self._classes, 1)
                hint = f"; did you mean {close[0]!r}?" if close else ""
                raise InputError(
                    f"{path}, line {row.line}: {click.label!r} is not in --classes{hint}"
                )
            clicks.append(click._replace(label=self._spelling.get(key, key)))
        return GivenClicks(path, clicks)
