"""What `predict` has to do, and one scan from its files to its labels."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from bound3d_ray.config import Config, dump_config, part_of
from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.capture import is_upright
from bound3d_ray.formats.scans import Scan, choose_scans
from bound3d_ray.garbage import seldom_collected
from bound3d_ray.labelling.jobs import Run, Stopwatch
from bound3d_ray.labelling.plan import Plan
from bound3d_ray.labelling.results import Result, write_result
from bound3d_ray.labelling.scan_loading import ScanLoader
from bound3d_ray.labelling.view_steps import choose_views, find_batch_edges
from bound3d_ray.segmenter import Segmenter, StoredModel, find_model
from bound3d_ray.store.files import Spread, concurrently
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


@seldom_collected()
def plan_prediction(
    run: str,
    scans: str,
    out: str,
    scenes: str | None,
    config: Config,
    spread: Spread = concurrently,
) -> Plan[ScanJob]:
    path, settings, store = find_model(run), part_of(config, LearningSettings), PredictionStore(out)
    model = StoredModel.read(path)
    Segmenter(model, settings, "cpu")  # what is wrong with the model is no scene's failure
    found, names = choose_scans(scans, scenes, config.scans, spread)
    store.open_for_writing(model.classes, model.classes_listed, dump_config(config))
    plan = Plan[ScanJob](Run(store, settings, model.classes, config.pictures), names.notes)
    file = ModelFile(path, _digest(model), settings)
    shaping = settings.cloud, settings.views, settings.boundaries, settings.model
    shared = fingerprint(file.digest, model.classes, settings.prediction, *shaping)
    keys = {name: fingerprint(scan.identity(), shared) for name, scan in found.items()}
    plan.jobs = [ScanJob(found[name], file, keys[name]) for name in plan.outdated(keys, spread)]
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
    # Frames give the network no input, but they may be the cloud, or tell its axes.
    views, needs_frames = run.settings.views, not (scan.clouds and is_upright(scan))
    with watch("read"):
        keyframes = choose_views(scan, views) if needs_frames else None
        batches = (
            [find_batch_edges(keyframes.whole(), views)] if keyframes and keyframes.fuses else []
        )
    loader = ScanLoader(scan, keyframes, batches, run.settings, watch)
    cloud, axes, verdict = loader.cloud()
    with watch("prediction"), naming(scan.path):
        graph, boundaries, labels = segmenter.segment(axes.upright_cloud(cloud))
    record = loader.record(job.fingerprint, graph, axes, verdict)
    return write_result(run, record, cloud, Result(graph, boundaries, labels, run.classes))
