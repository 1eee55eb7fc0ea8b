"""`export`: writes a store's scenes in another format, over nothing but an earlier export."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain

from bound3d_ray.cluster.choice import open_executor
from bound3d_ray.cluster.costs import points_memory, points_seconds
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Config, part_of, stored_config
from bound3d_ray.errors import UsageError
from bound3d_ray.formats.exports import to_las, to_ply, to_pointcept, to_scannet
from bound3d_ray.formats.exports.folder import CLASSES, ExportFolder, check_reachable
from bound3d_ray.formats.exports.scene import LabelledScene, Writer
from bound3d_ray.formats.name_lists import Listed
from bound3d_ray.formats.scans import SceneNames
from bound3d_ray.pipelines.summary import Exported
from bound3d_ray.scans.stored_scene import StoredScene
from bound3d_ray.settings import Settings
from bound3d_ray.store.files import writing
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.store.set_aside import SetAside

_TIMES_LABELLING = 0.25  # what a scene costs
_WRITERS: dict[str, Callable[[LabelledScene], list[Writer]]] = {
    "ply": to_ply.writers,
    "las": partial(to_las.writers, compressed=False),
    "laz": partial(to_las.writers, compressed=True),
    "pointcept": to_pointcept.writers,
    "scannet": to_scannet.writers,
}


@dataclass(frozen=True)
class _Writing:
    """What all of an export's scenes share."""

    store: LabelStore
    settings: Settings  # that the labels were made with
    kind: str
    root: str
    classes: list[str]
    by_class: bool


def export(
    results: str,
    kind: str,
    out: str,
    scenes: Listed | None,
    by_class: bool,
    config: Config,
    observer: Observer = SILENT,
) -> Exported:
    if kind not in _WRITERS:
        raise UsageError(f"the format {kind!r} is none of {', '.join(_WRITERS)}")
    store = LabelStore(results)
    description, labels = store.description(), store.listing("labels")
    if not description or not labels:
        raise UsageError(f"{store.root}: not the results of `label`, `train` or `predict`")
    names, folder = SceneNames(labels), ExportFolder(out, description["classes"])
    root, classes = folder.root, description["classes"] if kind == "scannet" else folder.classes
    chosen = names.listed(scenes) if scenes else list(labels)
    files = {name: _files(kind, name, classes) for name in chosen}
    lists = {"scannet": [], "pointcept": [f"{name}/{CLASSES}" for name in chosen]}
    folder.claim([*chain.from_iterable(files.values()), *lists.get(kind, [CLASSES])])
    records = store.records(chosen, read_many=reader_for(config))
    failures = {name: store.damage(name) for name in chosen if name not in records}
    shared = _Writing(store, part_of(stored_config(store), Settings), kind, root, classes, by_class)
    calls = (SceneCall(r.scene, points_memory(r.points), (r,)) for r in records.values())
    seconds = (_TIMES_LABELLING * points_seconds(record.points) for record in records.values())
    paths = store.root, root, *(record.scan for record in records.values())
    with open_executor(config, seconds, observer, paths=paths) as executor:
        ended = for_each_scene(executor, "Exporting", partial(_write, shared), calls, len(records))
        failures |= {name: failure.cause for name, failure in ended if failure}
    done = [records[name] for name in chosen if name not in failures]
    notes = list(names.notes)
    if classes != description["classes"]:
        notes.append("the classes keep the indices of the earlier export there")
    gone = {scene for _, scene in SetAside(store).listing()} - labels.keys()
    if stale := sorted(name for name in gone if _files(kind, name, classes)[0] in folder.ours):
        notes.append(f"it still holds {len(stale):,} scene(s) that were set aside, as {stale[0]}")
    if kind == "scannet" and (bare := sum(r.points - sum(r.labelled.values()) for r in done)):
        notes.append(f"{bare:,} points have no label and count as wrong; `predict` labels them all")
    return Exported(root, [record.scene for record in done], dict(sorted(failures.items())), notes)


def _write(shared: _Writing, record: SceneRecord) -> None:
    check_reachable(shared.root)
    kind, classes = shared.kind, shared.classes
    stored = StoredScene(shared.store, record, classes, shared.settings)
    scene = LabelledScene(
        record, stored.cloud, stored.labels, classes, shared.by_class, stored.prepare
    )
    for file, writer in zip(
        _files(kind, record.scene, classes), _WRITERS[kind](scene), strict=False
    ):
        with writing(f"{shared.root}/{file}") as stream:
            writer(stream)


def _files(kind: str, scene: str, classes: list[str]) -> list[str]:
    """Scene names are paths from a listing, which has no `..`, so these stay below the root."""
    if kind == "scannet":
        to_scannet.ids_of(classes)
        return [f"{to_scannet.file_stem(scene)}.txt"]
    ends = to_pointcept.files(classes) if kind == "pointcept" else [f".{kind}"]
    return [scene + end for end in ends]
