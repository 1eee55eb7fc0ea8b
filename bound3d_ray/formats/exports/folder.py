"""An export's folder: which files are ours, and the classes that its indices stand for."""

import json
from collections import Counter

from bound3d_ray.errors import RunStoppedError, UsageError
from bound3d_ray.formats.parsing import read_json
from bound3d_ray.scene import class_key
from bound3d_ray.store import files

CLASSES = "classes.txt"
_LEDGER = ".bound3d-export.json"  # hidden, since a submission may hold nothing but its scenes


class ExportFolder:
    def __init__(self, root: str, classes: list[str]) -> None:
        """A class keeps the index that it first had here, and new ones go to the end."""
        self.root, self._ledger = files.absolute(root), f"{files.absolute(root)}/{_LEDGER}"
        self._there = files.list_files(self.root).keys()
        ledger = read_json(self._ledger) if files.list_files(self._ledger) else []
        if isinstance(ledger, list):  # before 0.4, it held the files alone
            is_ours = CLASSES in ledger and CLASSES in self._there
            names = files.read_text(f"{self.root}/{CLASSES}").splitlines() if is_ours else []
            ledger = {"files": ledger, "classes": names}
        self.ours: set[str] = self._there & set(ledger["files"])
        self._before: list[str] = ledger["classes"] if self.ours else []
        known = set(map(class_key, self._before))
        self.classes = self._before + [name for name in classes if class_key(name) not in known]

    def claim(self, wanted: list[str]) -> None:
        """Refuses files that are not from an export. Writes each list of classes among them."""
        for file, times in Counter(wanted).most_common(1):
            if times > 1:
                raise UsageError(
                    f"{self.root}/{file}: {times} scenes would be written to it; use --scenes"
                )
        if others := sorted(self._there & set(wanted) - self.ours):
            raise UsageError(
                f"{self.root}/{others[0]}: is not from an export; choose another --out"
            )
        outdated = {*wanted, *(self.ours if self.classes != self._before else ())}
        lists = {file for file in outdated if file.rpartition("/")[2] == CLASSES}
        self.ours.update(wanted)
        if CLASSES in self.ours and all(f.endswith((".npy", CLASSES)) for f in self.ours):
            # Before 0.4, it lay among Pointcept's folders, whose loader takes it for a scene.
            files.remove(f"{self.root}/{CLASSES}")
            lists = {f.removesuffix("coord.npy") + CLASSES for f in self.ours if "/coord.npy" in f}
            self.ours = self.ours - {CLASSES} | lists
        ledger = {"files": sorted(self.ours), "classes": self.classes}
        files.write_bytes(self._ledger, json.dumps(ledger).encode())
        text = "".join(f"{name}\n" for name in self.classes).encode()
        files.concurrently(
            lambda file: files.write_bytes(f"{self.root}/{file}", text), lists, self.root
        )


def check_reachable(root: str) -> None:
    """A node with a disk of its own would otherwise keep its part of the export there."""
    if not files.is_remote(root) and not files.list_files(f"{root}/{_LEDGER}"):
        raise RunStoppedError(f"{root}: all nodes need it in S3 or in a shared folder")
