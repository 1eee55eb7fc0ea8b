"""Scenes that have left `labels/`. A run puts its own on one shelf, laid out like the store."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from bound3d_ray.store import files
from bound3d_ray.store.label_store import KINDS, LabelStore
from bound3d_ray.store.records import SceneRecord

FOLDER = "set-aside"


class Shelved(NamedTuple):
    shelf: LabelStore
    record: SceneRecord


class SetAside:
    def __init__(self, store: LabelStore) -> None:
        self._store, self._root = store, f"{store.root}/{FOLDER}"
        self._shelf = LabelStore(f"{self._root}/{datetime.now(UTC):%Y-%m-%d_%H-%M-%S.%f}")

    def listing(self) -> list[tuple[str, str]]:
        """The shelf and the name of each scene there, oldest first."""
        parts = (path.split("/", 2) for path in files.list_files(self._root))
        return [
            (path[0], path[2].removesuffix(KINDS["records"]))
            for path in parts
            if path[1:-1] == ["records"]
        ]

    def find(self, is_wanted: Callable[[str], bool]) -> dict[str, list[Shelved]]:
        """Each version of the wanted scenes, newest first."""

        def read(place: tuple[str, str]) -> Shelved | None:
            shelf = LabelStore(f"{self._root}/{place[0]}")
            return Shelved(shelf, record) if (record := shelf.record(place[1])) else None

        found: dict[str, list[Shelved]] = {}
        places = [place for place in reversed(self.listing()) if is_wanted(place[1])]
        for shelved in filter(None, files.concurrently(read, places, self._root)):
            found.setdefault(shelved.record.scene, []).append(shelved)
        return found

    def put(self, scene: str) -> None:
        self._move(scene, self._store, self._shelf)

    def bring_back(self, shelved: Shelved, *kinds: str) -> SceneRecord | None:
        """Does nothing unless the scene is whole there, with a file of all `kinds`."""
        shelf, scene = shelved.shelf, shelved.record.scene
        if not shelf.whole_record(scene, *kinds):
            return None
        self._move(scene, shelf, self._store)
        return self._store.whole_record(scene, *kinds)

    def _move(self, scene: str, source: LabelStore, target: LabelStore) -> None:
        """Labels go first and their record last, so that a crash leaves no wrong pair."""
        for kind in KINDS:
            if "" in files.list_files(path := source.path(kind, scene)):
                self._store.fence.move(path, target.path(kind, scene))
