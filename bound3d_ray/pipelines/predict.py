"""What `predict` has to do, and one scan from its files to its labels."""

import hashlib
from dataclasses import dataclass, replace
from functools import lru_cache

from bound3d_ray.config.loading import Config, dump_config, part_of
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.scans import Scan, find_scans
from bound3d_ray.pipelines.garbage import seldom_collected
from bound3d_ray.pipelines.labelling.jobs import Key, Run, Stopwatch
from bound3d_ray.pipelines.labelling.plan import Plan
from bound3d_ray.pipelines.labelling.scene_reading import cloud_loader, keyed
from bound3d_ray.pipelines.results import Result, write_result
from bound3d_ray.pipelines.store_update import Rerun, Selection, StoreUpdate
from bound3d_ray.segmenter import Segmenter, StoredModel, find_model
from bound3d_ray.store.files import ReadMany, absolute, concurrently
from bound3d_ray.store.label_store import SceneRecord, fingerprint
from bound3d_ray.store.run_store import PredictionStore


@dataclass(frozen=True)
class ModelFile:
    path: str
    digest: str
    settings: LearningSettings


@dataclass(frozen=True)
class ScanJob:
    scan: Scan
    model: ModelFile
    key: Key


@seldom_collected()
def plan_prediction(
    run: str,
    scans: str,
    out: str,
    scenes: str | None,
    config: Config,
    read_many: ReadMany = concurrently,
    rerun: Rerun = Rerun(),  # noqa: B008
) -> Plan[ScanJob]:
    path, settings, store = find_model(run), part_of(config, LearningSettings), PredictionStore(out)
    model = StoredModel.read(path)
    Segmenter(model, settings, "cpu")  # what is wrong with the model is no scene's failure
    root = absolute(scans)
    selection = Selection.of(root, find_scans(root, config.scans, read_many), scenes, store)
    update = StoreUpdate(
        store, selection, rerun, settings, ["pictures"] * config.pictures, read_many
    )
    config = replace(config, scans=update.reading() or config.scans)
    store.open_for_writing(model.classes, model.classes_listed, dump_config(config))
    file = ModelFile(path, _digest(model), settings)
    shaping = settings.cloud, settings.views, settings.boundaries, settings.model
    shared = fingerprint(file.digest, model.classes, settings.prediction, *shaping)
    jobs = [ScanJob(scan, file, Key.of(scan, shared)) for scan in update.scans.values()]
    jobs = [job for job in jobs if not update.reuse(job.scan.name, job.key)]
    others = len(update.records.keys() - selection.chosen.keys())
    notes = [f"{others} other scene(s) there keep an earlier run's labels"] * bool(others)
    return Plan(Run(store, settings, model.classes, config.pictures), notes, jobs, update=update)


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
    loader = cloud_loader(scan, run.settings, watch)
    cloud, axes, verdict = loader.cloud()
    with watch("prediction"), naming(scan.path):
        graph, boundaries, labels = segmenter.segment(axes.upright_cloud(cloud))
    record = keyed(loader.record("", graph, axes, verdict), scan, job.key)
    return write_result(run, record, cloud, Result(graph, boundaries, labels, run.classes))
