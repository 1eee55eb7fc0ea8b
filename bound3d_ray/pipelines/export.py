"""Writes a store's scenes in another format, over nothing but the files of an earlier export."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.exports import to_las, to_ply, to_pointcept, to_scannet
from bound3d_ray.formats.exports.folder import CLASSES, ExportFolder
from bound3d_ray.formats.exports.scene import LabelledScene, Writer
from bound3d_ray.formats.label_table import read_whole
from bound3d_ray.formats.name_lists import read_names
from bound3d_ray.formats.scans import SceneNames
from bound3d_ray.store.files import absolute, writing
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.set_aside import SetAside

_THREADS = 2  # each holds a scene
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
    store = LabelStore(results)
    description, labels = store.description(), store.listing("labels")
    if not description or not labels:
        raise UsageError(f"{store.root}: not the results of `label`, `train` or `predict`")
    names, folder = SceneNames(labels), ExportFolder(out, description["classes"])
    root, classes = folder.root, description["classes"] if kind == "scannet" else folder.classes
    chosen = names.choose(read_names(absolute(scenes)), scenes) if scenes else list(labels)
    files = {name: _files(kind, name, classes) for name in chosen}
    lists = {"scannet": [], "pointcept": [f"{name}/{CLASSES}" for name in chosen]}
    folder.claim([*chain.from_iterable(files.values()), *lists.get(kind, [CLASSES])])
    records = store.records(chosen)

    def write(name: str) -> str | None:
        try:
            path = store.path("labels", name)
            if name not in records:
                raise InputError(
                    f"{path}: damaged, or no record vouches for it; label the scene again"
                )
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
    if classes != description["classes"]:
        notes.append("the classes keep the indices of the earlier export there")
    gone = {scene for _, scene in SetAside(store).listing()} - labels.keys()
    if stale := sorted(name for name in gone if _files(kind, name, classes)[0] in folder.ours):
        notes.append(f"it still holds {len(stale):,} scene(s) that were set aside, as {stale[0]}")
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
