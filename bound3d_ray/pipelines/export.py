"""`export`: writes a store's scenes in another format, over nothing but an earlier export."""

from bound3d_ray.clicks.progress import in_class_order
from bound3d_ray.cluster.choice import open_executor
from bound3d_ray.cluster.costs import points_seconds
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Config, part_of, stored_config
from bound3d_ray.errors import UsageError
from bound3d_ray.formats.exports.folder import ExportFolder
from bound3d_ray.formats.name_lists import Listed
from bound3d_ray.formats.scans import SceneNames
from bound3d_ray.pipelines.exporting.boxes import export_boxes
from bound3d_ray.pipelines.exporting.job import ExportJob, Writing
from bound3d_ray.pipelines.exporting.scene_files import export_files
from bound3d_ray.pipelines.summary import Exported
from bound3d_ray.render.palette import palette_of
from bound3d_ray.scene import class_key
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import LabelStore

_TIMES_LABELLING = 0.25  # what a scene costs
_SECONDS_A_MASK = 0.2
FORMATS = "ply", "las", "laz", "pointcept", "scannet", "mesh", "boxes", "masks"


def export(
    results: str,
    kind: str,
    out: str,
    scenes: Listed | None,
    by_class: bool,
    config: Config,
    observer: Observer = SILENT,
    every_frame: bool = False,
) -> Exported:
    if kind not in FORMATS:
        raise UsageError(f"the format {kind!r} is none of {', '.join(FORMATS)}")
    if every_frame and kind != "masks":
        raise UsageError("--all-frames is for --format masks")
    store = LabelStore(results)
    description, labels = store.description(), store.listing("labels")
    if not description or not labels:
        raise UsageError(f"{store.root}: not the results of `label`, `train` or `predict`")
    names, folder = SceneNames(labels), ExportFolder(out, description["classes"])
    root, classes = folder.root, description["classes"] if kind == "scannet" else folder.classes
    chosen = names.listed(scenes) if scenes else list(labels)
    records = store.records(chosen, read_many=reader_for(config))
    failures = {name: store.damage(name) for name in chosen if name not in records}
    order = in_class_order(description["classes"], map(class_key, classes))  # as in the pictures
    palette = palette_of(map(class_key, classes), order) if by_class else None
    shared = Writing(store, part_of(stored_config(store), Settings), kind, root, classes, palette)
    seconds = (
        _TIMES_LABELLING * points_seconds(record.points + record.samples)
        + (kind == "masks") * _SECONDS_A_MASK * record.keyframes * (1 + 9 * every_frame)
        for record in records.values()
    )
    paths = store.root, root, *(record.scan for record in records.values())
    with open_executor(config, seconds, observer, paths=paths) as executor:
        job = ExportJob(shared, folder, executor, records, failures, list(names.notes))
        if kind == "masks":
            from bound3d_ray.pipelines.exporting.masks import export_masks  # with SciPy

            export_masks(job, every_frame)
        elif kind == "boxes":
            export_boxes(job)
        else:
            export_files(job)
    if classes != description["classes"]:
        job.notes.append("the classes keep the indices of the earlier export there")
    done = [name for name in chosen if name in job.records and name not in failures]
    return Exported(root, done, dict(sorted(failures.items())), job.notes)
