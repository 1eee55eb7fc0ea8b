"""What one scene of the sample teaches the class model. It is labelled alone for that."""

from typing import NamedTuple

from bound3d_ray.cluster.executor import Ledger
from bound3d_ray.errors import Failure
from bound3d_ray.method.collection.examples import Examples, collect_examples
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.method.unwanted import with_unwanted
from bound3d_ray.pipelines.labelling.scene_reading import FirstPass, SceneJob, ViewPlan, read_scene
from bound3d_ray.pipelines.labelling.scene_step import solve_scene
from bound3d_ray.pipelines.plan import Run
from bound3d_ray.scans.stored_scene import StoredScene
from bound3d_ray.scans.views import EdgeBatch
from bound3d_ray.store.records import SceneRecord


class Lesson(NamedTuple):
    examples: Examples
    cost: FirstPass


def learn_from_scene(
    run: Run,
    job: SceneJob,
    ledger: Ledger,
    views: ViewPlan | None = None,
    *batches: EdgeBatch | Failure,
    keeps_labels: bool = False,
) -> Lesson:
    """Keeps its boundaries, which are most of the work, for the pass that labels it."""
    scene = read_scene(job, run, views, *batches)
    record, result = solved = solve_scene(scene, run, ledger)
    watch = Stopwatch(record.seconds)
    with watch("write"):
        scene.keep_boundaries(run.store, result.boundaries)
    with watch("propagation"):
        examples = collect_examples(*result, run.settings.seed)
    kept = (scene, solved) if keeps_labels else None
    return Lesson(examples, FirstPass(watch.seconds, not scene.boundaries, kept))


def learn_from_stored(run: Run, record: SceneRecord) -> Lesson:
    scene = StoredScene(run.store, record, classes := sorted(record.clicked()), run.settings)
    prepared, labels = scene.prepare(), with_unwanted(scene.labels, classes)[0]
    if record.arrival_rates:  # under full supervision, nothing was spread
        labels = prepared.label(*labels.clicks(), run.settings)
    examples = collect_examples(*prepared, labels, classes, run.settings.seed)
    return Lesson(examples, FirstPass({}, False))
