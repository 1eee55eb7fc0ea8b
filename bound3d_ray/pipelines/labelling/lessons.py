"""What one scene of the sample teaches the class model. It is labelled alone for that."""

from typing import NamedTuple

from bound3d_ray.cluster.executor import Ledger
from bound3d_ray.errors import Failure
from bound3d_ray.method.collection.examples import Examples, collect_examples
from bound3d_ray.method.collection.features import describe_patches
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.method.unwanted import with_unwanted
from bound3d_ray.pipelines.labelling.scene_reading import FirstPass, SceneJob, ViewPlan, read_scene
from bound3d_ray.pipelines.labelling.scene_step import label_prepared
from bound3d_ray.pipelines.plan import Run
from bound3d_ray.scans.stored_scene import StoredScene
from bound3d_ray.scans.views import EdgeBatch
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.threads import together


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
    watch = Stopwatch(scene.record.seconds)
    prepared = scene.prepare(run.settings, watch=watch)

    def keep_boundaries() -> None:
        with watch("write"):
            scene.keep_boundaries(run.store, prepared.boundaries)

    with watch("propagation"):
        patches = describe_patches(*prepared)
    solved = label_prepared(scene, prepared, run, ledger, watch, patches=patches)

    def examples_of_scene() -> Examples:
        with watch("propagation"):
            return collect_examples(*solved.result, run.settings.seed, patches)

    _, examples = together(keep_boundaries, examples_of_scene)
    kept = (scene, solved) if keeps_labels else None
    return Lesson(examples, FirstPass(watch.seconds, not scene.boundaries, kept))


def learn_from_stored(run: Run, record: SceneRecord) -> Lesson:
    scene = StoredScene(run.store, record, classes := sorted(record.clicked()), run.settings)
    prepared, labels = scene.prepare(), with_unwanted(scene.labels, classes)[0]
    if record.arrival_rates:  # under full supervision, nothing was spread
        labels = prepared.label(*labels.clicks(), run.settings)
    examples = collect_examples(*prepared, labels, classes, run.settings.seed)
    return Lesson(examples, FirstPass({}, False))
