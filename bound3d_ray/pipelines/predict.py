"""`predict`: a trained network, or a label store's class model, labels every point."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from bound3d_ray.cluster.choice import open_executor
from bound3d_ray.cluster.costs import scan_memory, scan_seconds
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.executor import ON_CPU, NetworkPlace
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.cluster.scheduler import Flow
from bound3d_ray.config.loading import Config, dump_config
from bound3d_ray.errors import naming
from bound3d_ray.formats.name_lists import Listed
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.formats.scans import find_scans
from bound3d_ray.method.prepared import prepare_scene
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.pipelines.garbage import seldom_collected
from bound3d_ray.pipelines.plan import Plan, Run, conclude
from bound3d_ray.pipelines.prediction.predictor import (
    ClassModelPredictor,
    Predictor,
    open_predictor,
)
from bound3d_ray.pipelines.results import write_result
from bound3d_ray.pipelines.selection import Rerun, Selection
from bound3d_ray.pipelines.store_update import StoreUpdate
from bound3d_ray.pipelines.summary import Summary
from bound3d_ray.scans.keys import Key
from bound3d_ray.scans.loading import cloud_loader
from bound3d_ray.store.files import absolute
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.store.run_store import PredictionStore

if TYPE_CHECKING:
    from bound3d_ray.cluster.gpu_pool import GpuPool

_NETWORK_BYTES = 1 << 29
_SECONDS_TO_REPAY_A_GPU = 60.0  # of one core's work
_SCENES_PER_GPU_WORKER = 8  # since a scene is on its CPU for most of its time
_NETWORK_TIMES_LABELLING = 2  # what a scan costs


@dataclass(frozen=True)
class PredictRequest:
    """The command's arguments, as paths or URIs."""

    run: str
    scans: str
    out: str
    scenes: Listed | None = None
    rerun: Rerun = Rerun()


def predict(
    request: PredictRequest,
    config: Config,
    observer: Observer = SILENT,
    found: Mapping[str, Scan] | None = None,
) -> Summary:
    """`found` are the scans, if the caller has listed them."""
    predictor = open_predictor(request.run, config)
    plan, is_network = (
        _plan(request, predictor, config, found),
        not isinstance(predictor, ClassModelPredictor),
    )
    if not (scans := plan.jobs):
        return conclude(plan, {})
    seconds = [scan_seconds(scan) * _NETWORK_TIMES_LABELLING**is_network for scan in scans]
    workers = config.workers if is_network else replace(config.workers, device="cpu")
    workers = workers if sum(seconds) > _SECONDS_TO_REPAY_A_GPU else workers.unless_insisting()
    with (
        _threads_restored() if is_network else nullcontext(),
        open_executor(config, seconds, observer) as executor,
        executor.gpu_pool(workers, len(scans)) as gpus,
    ):
        place = executor.network_place(workers, len(scans)) if is_network else ON_CPU
        step, cpus = partial(_predict_scan, plan.run, predictor), place.threads or 1

        def beside_a_gpu(pool: "GpuPool", scan: Scan, memory: int, room: int) -> Flow[Any]:
            with pool.worker(_SCENES_PER_GPU_WORKER) as worker:
                arguments = plan.run, predictor, scan, place._replace(on_card=worker)
                [task] = yield [
                    executor.task(_predict_scan, room * memory, *arguments, num_cpus=cpus)
                ]
            return executor.outcome(task)

        def call(scan: Scan) -> SceneCall:
            memory = scan_memory(scan) + _NETWORK_BYTES * is_network
            if gpus and gpus.has_room(_SCENES_PER_GPU_WORKER):
                return SceneCall(scan.name, memory, (), partial(beside_a_gpu, gpus, scan, memory))
            return SceneCall(scan.name, memory, (scan, place))

        calls, fence = map(call, scans), plan.run.store.fence
        ended = for_each_scene(executor, "Predicting", step, calls, len(scans), fence)
        return conclude(plan, dict(ended))


def _threads_restored() -> AbstractContextManager[None]:
    """Scenes that run in this process change PyTorch's threads, which are the caller's."""
    from bound3d_ray.training.network import torch_threads

    return torch_threads()


@seldom_collected()
def _plan(
    request: PredictRequest, predictor: Predictor, config: Config, found: Mapping[str, Scan] | None
) -> Plan[Scan]:
    store, root, read_many = (
        PredictionStore(request.out),
        absolute(request.scans),
        reader_for(config),
    )
    found = found or find_scans(root, config.scans, read_many)
    selection, kinds = (
        Selection.of(root, found, request.scenes, store),
        ["pictures"] * config.pictures,
    )
    update = StoreUpdate(store, selection, request.rerun, predictor.settings, kinds, read_many)
    config = replace(config, scans=update.reading() or config.scans)
    store.open_for_writing(predictor.classes, predictor.classes_listed, dump_config(config))
    due = [s for s in update.scans.values() if not update.reuse(s.name, Key.of(s, predictor.key))]
    others = len(update.records.keys() - selection.chosen.keys())
    notes = [f"{others} other scene(s) there keep an earlier run's labels"] * bool(others)
    run = Run(
        store, predictor.settings, predictor.classes, config.pictures, predictor.is_calibrated
    )
    return Plan(run, notes, due, update=update)


def _predict_scan(run: Run, predictor: Predictor, scan: Scan, place: NetworkPlace) -> SceneRecord:
    loader = cloud_loader(scan, run.settings, watch := Stopwatch())
    loaded = loader.load()
    with naming(scan.path), watch("prediction"):
        scene = prepare_scene(loaded.nodes, (), run.settings)
        result = predictor.segment(scene, loaded.cloud.has_colour(), place)
    record = Key.of(scan, predictor.key).written_into(loader.record(loaded), scan)
    return write_result(run, record, loaded.cloud, result)
