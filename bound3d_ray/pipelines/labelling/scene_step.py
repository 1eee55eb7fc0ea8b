"""A scene from its arrays to its results. Only solving it gains from a GPU."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from bound3d_ray.errors import naming
from bound3d_ray.method.backends.backend import CPU, Backend
from bound3d_ray.method.boundaries.find import find_boundaries
from bound3d_ray.method.geometry.graph import connect
from bound3d_ray.method.propagation.rounds import clicks_alone, propagate
from bound3d_ray.pipelines.labelling.jobs import Run, Stopwatch
from bound3d_ray.pipelines.labelling.scene_reading import ReadScene
from bound3d_ray.pipelines.results import Result, write_result
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import SceneRecord, StoredBoundaries

AnotherRound = Callable[[Sequence[float]], bool]


class SolvedScene(NamedTuple):
    record: SceneRecord
    result: Result


def solve_scene(
    scene: ReadScene, settings: Settings, another_round: AnotherRound, backend: Backend = CPU
) -> SolvedScene:
    watch, (points, classes, names) = Stopwatch(scene.record.seconds), scene.clicks
    with watch("graph" + backend.suffix), naming(scene.record.scan):
        graph = connect(scene.nodes, settings.cloud, backend.nearest_neighbours)
    with watch("boundaries" + backend.suffix):
        boundaries = scene.boundaries or find_boundaries(graph, scene.edges, settings, backend)
    with watch("propagation" + backend.suffix):
        if scene.spreads:
            labels = propagate(graph, boundaries, points, classes, settings, another_round, backend)
        else:
            labels = clicks_alone(graph, boundaries, points, classes)
    record = replace(scene.record, arrival_rates=labels.arrival_rates, seconds=watch.seconds)
    return SolvedScene(record, Result(graph, boundaries, labels, names))


def write_scene(run: Run, scene: ReadScene, solved: SolvedScene) -> SceneRecord:
    (record, result), watch = solved, Stopwatch(solved.record.seconds)
    if not scene.boundaries:
        with watch("write"):
            stored = StoredBoundaries(result.boundaries, scene.cloud if scene.is_fused else None)
            run.store.write_boundaries(record.scene, scene.boundary_key, stored)
    return write_result(run, replace(record, seconds=watch.seconds), scene.cloud, result)
