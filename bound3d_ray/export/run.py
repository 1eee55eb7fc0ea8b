"""Writes a store's scenes in another format, over nothing but the files of an earlier export."""

import json
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.export import to_las, to_ply, to_pointcept, to_scannet
from bound3d_ray.export.scene import LabelledScene, Writer
from bound3d_ray.formats.label_table import read_whole
from bound3d_ray.formats.name_lists import read_names
from bound3d_ray.formats.parsing import read_json
from bound3d_ray.formats.scans import SceneNames
from bound3d_ray.store.files import absolute, list_files, write_bytes, writing
from bound3d_ray.store.label_store import LabelStore

_THREADS = 2  # each holds a scene
_LEDGER = ".bound3d-export.json"  # hidden, since a submission may hold nothing but its scenes
_CLASSES = "classes.txt"
_WRITERS: dict[str, Callable[[LabelledScene], list[Writer]]] = {
    "ply": to_ply.writers,
    "las": partial(to_las.writers, compressed=False),
    "laz": partial(to_las.writers, compressed=True),
    "pointcept": to_pointcept.writers,
    "scannet": to_scannet.writers,
}


@dataclass(frozen=True)
class Exported:
    root: str
    scenes: list[str]
    failures: dict[str, str]
    notes: list[str]


def export(results: str, kind: str, out: str, scenes: str | None, by_class: bool) -> Exported:
    store, root = LabelStore(results), absolute(out)
    description, labels = store.description(), store.listing("labels")
    if not description or not labels:
        raise UsageError(f"{store.root}: not the results of `label`, `train` or `predict`")
    names, classes = SceneNames(labels), description["classes"]
    chosen = names.choose(read_names(absolute(scenes)), scenes) if scenes else list(labels)
    files = {name: _files(kind, name, classes) for name in chosen}
    _claim(
        root, [file for own in files.values() for file in own] + [_CLASSES] * (kind != "scannet")
    )
    if kind != "scannet":
        write_bytes(f"{root}/{_CLASSES}", "".join(f"{name}\n" for name in classes).encode())
    records = store.records(chosen)

    def write(name: str) -> str | None:
        try:
            path = store.path("labels", name)
            if name not in records:
                raise InputError(f"{path}: no record vouches for it; label the scene again")
            scene = LabelledScene(records[name], *read_whole(path, classes), classes, by_class)
            for file, writer in zip(files[name], _WRITERS[kind](scene), strict=False):
                with writing(f"{root}/{file}") as stream:
                    writer(stream)
        except InputError as error:
            return str(error)
        return None

    with ThreadPoolExecutor(_THREADS) as pool:
        causes = dict(zip(chosen, pool.map(write, chosen), strict=True))
    done = [records[name] for name in chosen if not causes[name]]
    notes = list(names.notes)
    if kind == "scannet" and (bare := sum(r.points - sum(r.labelled.values()) for r in done)):
        notes.append(f"{bare:,} points have no label and count as wrong; `predict` labels them all")
    failures = {name: cause for name, cause in causes.items() if cause}
    return Exported(root, [name for name in chosen if name not in failures], failures, notes)


def _files(kind: str, scene: str, classes: list[str]) -> list[str]:
    """Scene names are paths from a listing, which has no `..`, so these stay below the root."""
    if kind == "scannet":
        to_scannet.ids_of(classes)
        return [f"{to_scannet.file_stem(scene)}.txt"]
    ends = to_pointcept.files(classes) if kind == "pointcept" else [f".{kind}"]
    return [scene + end for end in ends]


def _claim(root: str, files: list[str]) -> None:
    file, times = Counter(files).most_common(1)[0]
    if times > 1:
        raise UsageError(f"{root}/{file}: {times} scenes would be written to it; use --scenes")
    ledger = f"{root}/{_LEDGER}"
    ours = set(read_json(ledger) if list_files(ledger) else ())
    if others := sorted(set(files) & list_files(root).keys() - ours):
        raise UsageError(f"{root}/{others[0]}: is not from an export; choose another --out")
    write_bytes(ledger, json.dumps(sorted(ours.union(files))).encode())
