"""`predict`: a trained network labels every point. A worker keeps it from scan to scan."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import torch

from bound3d_ray.cluster.choice import open_executor
from bound3d_ray.cluster.costs import scan_memory, scan_seconds
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.executor import NetworkPlace
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Choices, Config, dump_config, part_of
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.name_lists import Listed
from bound3d_ray.formats.scans import Scan, find_scans
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.pipelines.garbage import seldom_collected
from bound3d_ray.pipelines.plan import Plan, Run, conclude
from bound3d_ray.pipelines.results import Result, write_result
from bound3d_ray.pipelines.store_update import Rerun, Selection, StoreUpdate
from bound3d_ray.pipelines.summary import Summary
from bound3d_ray.scans.keys import Key
from bound3d_ray.scans.loading import cloud_loader
from bound3d_ray.segmenter import Segmenter
from bound3d_ray.store.files import absolute
from bound3d_ray.store.label_store import fingerprint
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.store.run_store import PredictionStore
from bound3d_ray.training.stored_model import StoredModel, find_model

_NETWORK_BYTES = 1 << 29
_TIMES_LABELLING = 2  # what a scan costs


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


@dataclass(frozen=True)
class PredictRequest:
    """The command's arguments, as paths or URIs."""

    run: str
    scans: str
    out: str
    scenes: Listed | None = None
    rerun: Rerun = Rerun()


def prediction_config(run: str, choices: Choices) -> Config:
    return choices.over(StoredModel.read(find_model(run)).defaults())


def predict(
    request: PredictRequest,
    config: Config,
    observer: Observer = SILENT,
    found: Mapping[str, Scan] | None = None,
) -> Summary:
    """`found` are the scans, if the caller has listed them."""
    plan = plan_prediction(request, config, found)
    run, jobs = plan.run, plan.jobs
    if not jobs:
        return conclude(plan, {})
    seconds = (_TIMES_LABELLING * scan_seconds(job.scan) for job in jobs)
    # In this process, the network's own threads take all the CPUs.
    with open_executor(config, seconds, observer, threads=1) as executor:
        place = executor.network_place(config.workers, len(jobs))
        calls = (SceneCall(j.scan.name, scan_memory(j.scan) + _NETWORK_BYTES, (j,)) for j in jobs)
        step, fence = partial(predict_scan, run, place), run.store.fence
        ended = for_each_scene(executor, "Predicting", step, calls, len(jobs), fence, **place.share)
        return conclude(plan, dict(ended))


@seldom_collected()
def plan_prediction(
    request: PredictRequest, config: Config, found: Mapping[str, Scan] | None = None
) -> Plan[ScanJob]:
    path, settings = find_model(request.run), part_of(config, LearningSettings)
    store, read_many = PredictionStore(request.out), reader_for(config)
    model = StoredModel.read(path)
    Segmenter(model, settings, "cpu")  # what is wrong with the model is no scene's failure
    root = absolute(request.scans)
    found = found or find_scans(root, config.scans, read_many)
    selection = Selection.of(root, found, request.scenes, store)
    update = StoreUpdate(
        store, selection, request.rerun, settings, ["pictures"] * config.pictures, read_many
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


def predict_scan(run: Run, place: NetworkPlace, job: ScanJob) -> SceneRecord:
    if place.threads:
        torch.set_num_threads(place.threads)
    scan, watch = job.scan, Stopwatch()
    with watch("model"):
        segmenter = _load(job.model, place.device)
    loader = cloud_loader(scan, run.settings, watch)
    cloud, axes, verdict = loader.cloud()
    with watch("prediction"), naming(scan.path):
        graph, boundaries, labels = segmenter.segment(axes.upright_cloud(cloud))
    record = job.key.written_into(loader.record(graph, axes, verdict), scan)
    return write_result(run, record, cloud, Result(graph, boundaries, labels, run.classes))
