"""A scene from its files to its results, in three parts. Only solving it gains from a GPU."""

from dataclasses import replace
from functools import partial

from bound3d_ray.cluster.cards import Card
from bound3d_ray.cluster.executor import ON_CPU, Ledger
from bound3d_ray.errors import Failure
from bound3d_ray.method.backends.backend import CPU, Backend
from bound3d_ray.method.collection.class_model import ClassModel
from bound3d_ray.method.collection.features import PatchDescription
from bound3d_ray.method.corrections import corrected
from bound3d_ray.method.prepared import PreparedScene
from bound3d_ray.method.propagation.rounds import clicks_alone
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.pipelines.labelling.scene_reading import (
    ReadScene,
    SceneJob,
    SolvedScene,
    ViewPlan,
    read_scene,
)
from bound3d_ray.pipelines.plan import Run
from bound3d_ray.pipelines.results import Result, write_result
from bound3d_ray.scans.views import EdgeBatch
from bound3d_ray.scene import Labels, class_key
from bound3d_ray.store.records import SceneRecord


def label_scene(
    run: Run,
    job: SceneJob,
    ledger: Ledger,
    views: ViewPlan | None = None,
    *batches: EdgeBatch | Failure,
) -> SceneRecord | Failure:
    if kept := job.first_pass.solved:
        scene, (record, result) = kept
        record = replace(job.key.written_into(record, job.scan), seconds={**job.first_pass.seconds})
        return write_result(run, record, scene.cloud, result, scene.named)
    return finish_scene(run, ledger, read_scene(job, run, views, *batches))


def solve_scene(scene: ReadScene, run: Run, ledger: Ledger, backend: Backend = CPU) -> SolvedScene:
    watch = Stopwatch(scene.record.seconds)
    return label_prepared(
        scene, scene.prepare(run.settings, backend, watch), run, ledger, watch, backend
    )


def label_prepared(
    scene: ReadScene,
    prepared: PreparedScene,
    run: Run,
    ledger: Ledger,
    watch: Stopwatch,
    backend: Backend = CPU,
    patches: PatchDescription | None = None,
) -> SolvedScene:
    points, classes, names = scene.clicks
    another_round = partial(ledger.report, name := scene.record.scene)
    with watch("propagation" + backend.suffix):
        model = run.class_model.load() if run.class_model else None
        if start := _starting_point(scene, prepared, run, model):
            labels, names = corrected(prepared, start, scene.clicks, run.settings)
            spelling = {class_key(name): name for name in run.classes}
            names = [spelling.get(class_key(name), name) for name in names]
        elif model and not len(points):
            labels, names = prepared.label_unclicked(model, name, run.settings), model.classes
        elif scene.spreads:
            unseen = model.for_scene(name, names) if model else None
            labels = prepared.label(
                points, classes, run.settings, another_round, backend, unseen, patches
            )
        else:
            labels = clicks_alone(*prepared, points, classes)
    record = replace(scene.record, arrival_rates=labels.arrival_rates, seconds=watch.seconds)
    return SolvedScene(record, Result(*prepared, labels, names))


def solve_on_card(
    scene: ReadScene | Failure, run: Run, ledger: Ledger, card: Card
) -> SolvedScene | None:
    import torch

    from bound3d_ray.method.backends.gpu.backend import tensor_backend

    if isinstance(scene, Failure):
        return None
    solved = solve_scene(scene, run, ledger, tensor_backend(*card))
    torch.cuda.empty_cache()  # the other workers on this card may need the room
    return solved


def _starting_point(
    scene: ReadScene, prepared: PreparedScene, run: Run, model: ClassModel | None
) -> tuple[Labels, list[str]] | None:
    """The labels that the scene's clicks correct, if they are corrections."""
    if run.predictor and scene.spreads:
        return run.predictor.segment(prepared, scene.cloud.has_colour(), ON_CPU)[2:]
    if model and scene.record.corrects:
        return prepared.label_unclicked(model, scene.record.scene, run.settings), model.classes
    return None


def finish_scene(
    run: Run,
    ledger: Ledger,
    scene: ReadScene | Failure,
    gpu_problem: str | None = None,
    solved: SolvedScene | None = None,
) -> SceneRecord | Failure:
    """Solves the scene unless a GPU has, and writes it."""
    if isinstance(scene, Failure):
        return scene
    if gpu_problem:
        scene.record.notes.append(f"finished on a CPU, since {gpu_problem}")
    record, result = solved or solve_scene(scene, run, ledger)
    watch = Stopwatch(record.seconds)
    with watch("write"):
        scene.keep_boundaries(run.store, result.boundaries)
    return write_result(
        run, replace(record, seconds=watch.seconds), scene.cloud, result, scene.named
    )
