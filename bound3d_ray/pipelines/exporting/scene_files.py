"""The exports that write a file or a few for each scene."""

from collections.abc import Callable
from functools import partial
from itertools import chain

from bound3d_ray.formats.exports import to_mesh, to_ply, to_pointcept, to_scannet
from bound3d_ray.formats.exports.folder import CLASSES, check_reachable
from bound3d_ray.formats.exports.scene import LabelledScene, Writer
from bound3d_ray.pipelines.exporting.job import ExportJob, Writing
from bound3d_ray.store.files import writing
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.store.set_aside import SetAside


def export_files(job: ExportJob) -> None:
    kind, classes, store = job.shared.kind, job.shared.classes, job.shared.store
    files = (_files(kind, name, classes) for name in job.records)
    lists = {"scannet": [], "pointcept": [f"{name}/{CLASSES}" for name in job.records]}
    job.folder.claim([*chain.from_iterable(files), *lists.get(kind, [CLASSES])])
    done = job.run("Exporting", _write, zip(job.records.values(), strict=True))
    gone = {scene for _, scene in SetAside(store).listing()} - store.listing("labels").keys()
    if stale := sorted(name for name in gone if _files(kind, name, classes)[0] in job.folder.ours):
        job.notes.append(
            f"it still holds {len(stale):,} scene(s) that were set aside, as {stale[0]}"
        )
    bare = sum(job.records[name].points - sum(job.records[name].labelled.values()) for name in done)
    if kind == "scannet" and bare:
        job.notes.append(
            f"{bare:,} points have no label and count as wrong; `predict` labels them all"
        )


def _write(shared: Writing, record: SceneRecord) -> None:
    check_reachable(shared.root)
    kinds: dict[str, Callable[[LabelledScene], list[Writer]]] = {
        "ply": to_ply.writers,
        "las": partial(_las_writers, compressed=False),
        "laz": partial(_las_writers, compressed=True),
        "pointcept": to_pointcept.writers,
        "scannet": to_scannet.writers,
        "mesh": partial(to_mesh.writers, voxel=shared.settings.cloud.voxel),
    }
    files = _files(shared.kind, record.scene, shared.classes)
    for file, writer in zip(files, kinds[shared.kind](shared.open(record)), strict=False):
        with writing(f"{shared.root}/{file}") as stream:
            writer(stream)


def _las_writers(scene: LabelledScene, compressed: bool) -> list[Writer]:
    from bound3d_ray.formats.exports import to_las  # laspy is slow to import

    return to_las.writers(scene, compressed)


def _files(kind: str, scene: str, classes: list[str]) -> list[str]:
    """Scene names are paths from a listing, which has no `..`, so these stay below the root."""
    if kind == "scannet":
        to_scannet.ids_of(classes)
        return [f"{to_scannet.file_stem(scene)}.txt"]
    ends = (
        to_pointcept.files(classes)
        if kind == "pointcept"
        else [".ply" if kind == "mesh" else f".{kind}"]
    )
    return [scene + end for end in ends]
