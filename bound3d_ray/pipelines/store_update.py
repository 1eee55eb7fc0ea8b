"""Keeps a store's `labels/` true to the scans of a run: what is reused, redone or set aside."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from bound3d_ray.errors import Failure, InputError
from bound3d_ray.formats.scans import Scan
from bound3d_ray.pipelines.selection import Rerun, Selection
from bound3d_ray.scans.keys import Key, scan_version
from bound3d_ray.scans.remembered import commonest, last_reading, reading_of, remember
from bound3d_ray.scans.same_scan import Comparison, compare_with_labels
from bound3d_ray.settings import ScanSettings, Settings
from bound3d_ray.store import files
from bound3d_ray.store.failures import FailedScene, read_failures, write_failures
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.store.set_aside import SetAside, Shelved


class StoreUpdate:
    def __init__(
        self,
        store: LabelStore,
        selection: Selection,
        rerun: Rerun,
        settings: Settings,
        kinds: list[str],
        read_many: files.ReadMany = files.concurrently,
    ) -> None:
        """Takes the store over. `kinds` are the files that a scene needs beside its labels."""
        store.take_over()
        self.store, self._selection, self._rerun, self._kinds = store, selection, rerun, kinds
        self.notes = list(selection.names.notes)
        self.reused: dict[str, SceneRecord] = {}
        self.failed: dict[str, Failure] = {}
        self.set_aside: dict[str, str] = {}  # why, by scene
        self._failures, self._aside = read_failures(store), SetAside(store)
        self._roots = {selection.root}  # and those that the collection was moved from
        self._paths = {scan.path for scan in selection.found.values()}
        self._foreign: set[str] = set()  # names that the scene of another collection holds
        labelled, self.records, self._whole = store.inventory(*kinds, read_many=read_many)
        self._labelled = set(labelled)
        self._shelved = self._aside.find((selection.chosen.keys() - labelled.keys()).__contains__)
        earlier = self._earlier_readings()
        self.scans = remember(selection.chosen, earlier, rerun.given)
        if strangers := self._recognise(settings, read_many):
            earlier = {name: earlier[name] for name in earlier.keys() - strangers}
            usable = {n: scan for n, scan in selection.chosen.items() if n not in self.failed}
            self.scans = remember(usable, earlier, rerun.given)
        self._note_kept_settings()
        self._part_with_removed()

    def reading(self) -> ScanSettings | None:
        """The settings that most of this run's scans are read with."""
        return commonest([scan.settings for scan in self.scans.values()]) if self.scans else None

    def whole_records(self) -> Mapping[str, SceneRecord]:
        return self._whole

    def reuse(self, name: str, key: Key) -> bool:
        """Whether the scene has the labels that `key` stands for, if only among those set aside."""
        version = scan_version(scan := self.scans[name])

        def fits(record: SceneRecord) -> bool:
            if record.judged_by != key.judged_by:
                return False
            if (record.scan_version, record.recipe) == (version, key.recipe):
                return True
            # Without a version, `_anchor` has found that an earlier release misread the cloud.
            is_read_alike = bool(record.scan_version) or not scan.clouds
            return is_read_alike and record.fingerprint == key.fingerprint

        if not (name in self._whole and fits(self._whole[name])):
            shelved = next((s for s in self._shelved.get(name, ()) if fits(s.record)), None)
            if not (shelved and self._bring_back(shelved)):
                return False
        source = {"scan": scan.path, "scan_version": version, "reading": scan.settings.unusual()}
        self.reused[name] = self._amend(self._whole[name], recipe=key.recipe, **source)
        return True

    def fail(self, failures: Mapping[str, Failure]) -> None:
        self.failed |= failures
        self.put_aside(dict.fromkeys(failures.keys() - self._foreign, "it failed"))

    def finish(self, outcomes: Mapping[str, SceneRecord | Failure]) -> dict[str, str]:
        """Records what the run's jobs gave. Returns the causes of other runs' failures."""
        self.fail({name: got for name, got in outcomes.items() if isinstance(got, Failure)})
        done = self.reused | {n: got for n, got in outcomes.items() if isinstance(got, SceneRecord)}
        self.records |= done
        self._labelled.update(done)
        name_of = {record.scan: name for name, record in done.items()}
        self.put_aside(
            {
                name: f"its scan is now the scene {name_of[record.scan]}"
                for name, record in self.records.items()
                if name_of.get(record.scan, name) != name
            }
        )
        chosen = self._selection.chosen
        earlier = {
            name: failure
            for name, failure in self._failures.items()
            if name not in chosen
            and failure.scan not in name_of
            and not self._has_left(name, failure.scan)
        }
        latest = {name: FailedScene(chosen[name].path, f.cause) for name, f in self.failed.items()}
        write_failures(self.store, earlier | latest)
        return {name: failure.cause for name, failure in earlier.items()}

    def classes(self) -> set[str]:
        """Those in the label files."""
        names = self._labelled.intersection(self.records)
        return {label for name in names for label in self.records[name].labelled}

    def _earlier_readings(self) -> dict[str, ScanSettings]:
        last, scans = last_reading(self.store.root), self._selection.chosen
        files.concurrently(  # while config.yaml is still that of the release that wrote them
            lambda record: self._amend(record, reading=reading_of(record, last).unusual()),
            [r for name, r in self.records.items() if r.reading is None and name in self._labelled],
            self.store.root,
        )
        newest = {name: versions[0].record for name, versions in self._shelved.items()}
        return dict.fromkeys(self._labelled.intersection(scans), last) | {  # a record may be lost
            name: reading_of(record, last)
            for name, record in (newest | self.records).items()
            if name in scans or self._is_here(record.scan)
        }

    def _note_kept_settings(self) -> None:
        readings = {scan.settings for scan in self.scans.values()}
        kept = {item for reading in readings for item in reading.unusual().items()}
        if named := [f"scans.{key}={value}" for key, value in kept if key not in self._rerun.given]:
            self.notes.append(f"kept from an earlier run: {', '.join(sorted(named))}")

    def _recognise(self, settings: Settings, read_many: files.ReadMany) -> set[str]:
        """Reads the scans that only their points can tell from the stored scenes of their name.

        Returns the names whose stored scene is from another collection.
        """
        questions, elsewhere = list[tuple[Scan, Shelved]](), set[str]()
        for name, scan in self.scans.items():
            if name in self._labelled and name in self.records:
                stored = Shelved(self.store, record := self.records[name])
                is_doubtful = not record.scan_version and bool(scan.clouds)
            elif name in self._shelved:
                record = (stored := self._shelved[name][0]).record
                is_doubtful = record.scan_version != scan_version(scan)
            else:
                continue
            was_replaced = self._is_here(record.scan) and record.scan not in self._paths
            if record.scan != scan.path and not was_replaced:
                elsewhere.add(name)
            if is_doubtful or name in elsewhere:
                questions.append((scan, stored))
        answers = read_many(partial(_compare, settings), questions, self._selection.root)
        for (scan, stored), answer in zip(questions, answers, strict=True):
            same_points, same_reading = answer if isinstance(answer, Comparison) else (False, False)
            if same_points and scan.name in elsewhere:
                elsewhere.remove(scan.name)
                below_root = scan.path[len(self._selection.root) :]
                self._roots.add(stored.record.scan.removesuffix(below_root))
            if scan.name not in elsewhere:
                self._anchor(scan, stored, same_reading)
            elif stored.shelf is self.store:
                self._contest(scan, stored.record, answer)
        return elsewhere

    def _contest(self, scan: Scan, record: SceneRecord, answer: Comparison | Failure) -> None:
        """A scan wants the name of another collection's scene."""
        is_unreadable = isinstance(answer, Failure)
        if is_unreadable and not self.store.whole_record(scan.name):
            self.put_aside({scan.name: "its labels are damaged"})
        elif self._rerun.replace and not is_unreadable:
            self.put_aside({scan.name: f"{scan.path} took its name"})
        else:
            self._foreign.add(scan.name)
            taken = Failure(
                f"{scan.path}: the stored scene {scan.name} is of another scan, {record.scan}; "
                "rename one, choose a new --out, or give --replace"
            )
            self.failed[scan.name] = answer if isinstance(answer, Failure) else taken

    def _anchor(self, scan: Scan, stored: Shelved, is_same: bool) -> None:
        """Ties a stored scene to the scan's present files, if they give the same cloud."""
        shelf, record = stored
        if not is_same:
            if not record.scan_version and shelf is self.store and scan.clouds:
                # An earlier release misread the scan, so its boundaries are of another cloud.
                self.store.fence.remove(self.store.path("boundaries", scan.name))
            return
        if record.scan_version and (scan.frame_files or record.reading != scan.settings.unusual()):
            return  # the cloud says nothing about frames
        anchor: dict[str, Any] = {"scan": scan.path, "scan_version": scan_version(scan)}
        if shelf is not self.store:
            self._shelved[scan.name][0] = Shelved(shelf, replace(record, **anchor))
        elif scan.name in self._whole:
            self._amend(self.store.with_checksum(self._whole[scan.name]), **anchor)

    def _part_with_removed(self) -> None:
        found = self._selection.found
        if self._rerun.keep_removed:
            taken = found.keys() | self._labelled
            for name, versions in self._aside.find(lambda name: name not in taken).items():
                if self._has_left(name, versions[0].record.scan):
                    self._bring_back(versions[0])
        others = {name: self.records[name].scan for name in self.records.keys() - found.keys()}
        gone = {name: scan for name, scan in others.items() if self._has_left(name, scan)}
        if not self._rerun.keep_removed:
            self.put_aside({name: f"{scan} is gone" for name, scan in gone.items()})
        elif gone:
            self.notes.append(f"kept {len(gone):,} scene(s) whose scan is gone, as {min(gone)}")

    def _is_here(self, path: str) -> bool:
        return files.is_below(path, self._selection.root)

    def _has_left(self, name: str, path: str) -> bool:
        listed = self._selection.listed
        if path in self._paths or (listed is not None and name not in listed):
            return False
        # Where the collection was copied and not moved, the first place keeps its other scenes.
        was_moved = any(files.is_below(path, root) for root in self._roots)
        return self._is_here(path) or (was_moved and not files.list_files(path))

    def put_aside(self, reasons: Mapping[str, str]) -> None:
        names = sorted(self._labelled.intersection(reasons))
        files.concurrently(self._aside.put, names, self.store.root)
        for name in names:
            self.set_aside[name] = reasons[name]
            self._labelled.remove(name)
            self.records.pop(name, None)
            self._whole.pop(name, None)

    def _bring_back(self, shelved: Shelved) -> bool:
        name = shelved.record.scene
        if name in self._labelled or not (record := self._aside.bring_back(shelved, *self._kinds)):
            return False
        self.records[name] = self._whole[name] = record
        self._labelled.add(name)
        return True

    def _amend(self, record: SceneRecord, **changes: Any) -> SceneRecord:
        name, record = record.scene, replace(record, **changes)
        if record != self.records[name]:
            self.records[name] = self.store.write_record(record)
            self._whole.update({name: self.records[name]} if name in self._whole else {})
        return self.records[name]


def _compare(settings: Settings, question: tuple[Scan, Shelved]) -> Comparison | Failure:
    scan, (shelf, record) = question
    try:
        return compare_with_labels(scan, settings, record, shelf.path("labels", scan.name))
    except InputError as error:
        return Failure(str(error))
