"""What `predict` has to do, and one scan from its files to its labels."""

import hashlib
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from bound3d_ray.boundaries.keyframes import choose_keyframes
from bound3d_ray.config import Config, dump_config, part_of
from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.ply import read_cloud
from bound3d_ray.formats.scannet_frames import read_capture
from bound3d_ray.formats.scans import Scan, choose_scans
from bound3d_ray.labelling.fusion import fuse
from bound3d_ray.labelling.jobs import Run, Stopwatch
from bound3d_ray.labelling.plan import Plan
from bound3d_ray.labelling.results import Result, write_result
from bound3d_ray.labelling.scene_reading import passed_over
from bound3d_ray.labelling.view_steps import find_batch_edges
from bound3d_ray.scene import Cloud
from bound3d_ray.segmenter import Segmenter, StoredModel, find_model
from bound3d_ray.settings import ViewSettings
from bound3d_ray.store.label_store import SceneRecord, fingerprint
from bound3d_ray.store.run_store import PredictionStore
from bound3d_ray.training.settings import LearningSettings


@dataclass(frozen=True)
class ModelFile:
    path: str
    digest: str
    settings: LearningSettings


@dataclass(frozen=True)
class ScanJob:
    scan: Scan
    model: ModelFile
    fingerprint: str


def plan_prediction(
    run: str, scans: str, out: str, scenes: str | None, config: Config
) -> Plan[ScanJob]:
    path, settings, store = find_model(run), part_of(config, LearningSettings), PredictionStore(out)
    model = StoredModel.read(path)
    Segmenter(model, settings, "cpu")  # what is wrong with the model is no scene's failure
    found = choose_scans(scans, scenes)[0]
    store.open_for_writing(model.classes, model.classes_listed, dump_config(config))
    plan = Plan[ScanJob](Run(store, settings, model.classes, config.pictures), [])
    file = ModelFile(path, _digest(model), settings)
    shaping = settings.cloud, settings.views, settings.boundaries, settings.model
    shared = fingerprint(file.digest, model.classes, settings.prediction, *shaping)
    records, pictured = store.records(found), store.listing("pictures")
    for name, scan in found.items():
        key = fingerprint(scan, shared)
        whole = name in records and (name in pictured or not config.pictures)
        if whole and records[name].fingerprint == key:
            plan.reused[name] = records[name]
        else:
            plan.jobs.append(ScanJob(scan, file, key))
    if others := len(store.listing("labels").keys() - found.keys()):
        plan.notes.append(f"{others} other scene(s) there keep an earlier run's labels")
    return plan


def _digest(model: StoredModel) -> str:
    digest = hashlib.sha256()
    for name in sorted(model.weights):
        digest.update(model.weights[name].numpy().tobytes())
    return digest.hexdigest()


@lru_cache(1)
def _load(file: ModelFile, device: str) -> Segmenter:
    model = StoredModel.read(file.path)
    if _digest(model) != file.digest:
        raise InputError(f"{file.path}: changed during the run; run again")
    return Segmenter(model, file.settings, device)


def predict_scan(job: ScanJob, run: Run, device: str) -> SceneRecord:
    scan, watch = job.scan, Stopwatch()
    with watch("model"):
        segmenter = _load(job.model, device)
    with watch("read"):
        file = scan.cloud()
        cloud = read_cloud(file.path) if file else _fused(scan, run.settings.views)
    with watch("prediction"), naming(scan.path):
        graph, boundaries, labels = segmenter.segment(cloud)
    skipped = int(np.count_nonzero(graph.node_of_point < 0))
    record = SceneRecord(
        scene=scan.name,
        fingerprint=job.fingerprint,
        scan=scan.path,
        points=len(cloud.coord),
        skipped_points=skipped,
        notes=passed_over(skipped, None),
        seconds=watch.seconds,
    )
    return write_result(run, record, cloud, Result(graph, boundaries, labels, run.classes))


def _fused(scan: Scan, settings: ViewSettings) -> Cloud:
    capture = read_capture(scan.path, list(scan.frame_files))
    if not capture.frames:
        raise InputError(f"{scan.path}: no cloud, and no frame with images and a valid pose")
    poses = np.stack([frame.pose for frame in capture.frames])
    chosen = sorted(choose_keyframes(poses, settings.max_keyframes, settings.keyframe_distance))
    capture = replace(capture, frames=[capture.frames[index] for index in chosen])
    views = find_batch_edges(capture, settings).views
    with naming(scan.path):
        return fuse(views, settings.fusion_voxel)
