"""Keeps the store's class model, or fits it on the labels that a sample's scenes get alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

from bound3d_ray.cluster.costs import points_memory
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.executor import Executor
from bound3d_ray.cluster.local import LocalExecutor
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import Failure, InputError
from bound3d_ray.method.collection.class_model import fit_class_model
from bound3d_ray.pipelines.labelling.flows import SceneFlows
from bound3d_ray.pipelines.labelling.lessons import Lesson, learn_from_scene, learn_from_stored
from bound3d_ray.pipelines.labelling.plan import LabelPlanner
from bound3d_ray.pipelines.labelling.sample import (
    choose_sample,
    describe_sample,
    failed_version,
    reason_to_fit,
)
from bound3d_ray.pipelines.labelling.scene_reading import SceneJob
from bound3d_ray.pipelines.plan import Plan
from bound3d_ray.pipelines.summary import ClassModelSummary
from bound3d_ray.scene import NONE
from bound3d_ray.store.class_model_file import Sampled, StoredClassModel
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.label_store import METHOD_VERSION
from bound3d_ray.threads import spare_threads, using_threads


class ClassModelUpdate:
    def __init__(self, planner: LabelPlanner, config: Config) -> None:
        self._planner, self._config, self._store = planner, config, planner.run.store
        request, size = planner.request, config.collection.sample
        self._key = fingerprint(
            planner.settings_key, METHOD_VERSION, size, sorted(request.held_out)
        )
        self.stored: StoredClassModel | None = None
        self.reason: str | None = None  # to fit one
        # A scene of another run may have classes that are no longer listed, or no longer spelt so.
        allowed = {*planner.run.classes, NONE}
        is_used = config.fill.enabled and not (request.keeps_old_labels or request.model)
        classes = {
            name: labels
            for name, labels in planner.clicked_classes().items()
            if is_used and allowed.issuperset(labels) and name not in request.held_out
            if not planner.corrects_model(name)
        }
        if not (sample := choose_sample(classes, size, config.seed)):
            return
        try:
            self.stored, self.reason = StoredClassModel.read(self._store), "there was none"
        except InputError:
            self.reason = "the stored one could not be read"
        self._clicked = set[str]().union(*classes.values())
        self._sample = describe_sample(planner, sample, self.stored.sample if self.stored else {})
        if request.refit:
            self.reason = "it was asked for"
        elif self.stored:
            self.reason = reason_to_fit(self.stored, self._key, self._clicked, self._sample)

    def fit(self, executor: Executor) -> None:
        planner, update = self._planner, self._planner.update
        ours = [name for name in self._sample if name in update.scans]
        planner.survey(ours)
        jobs = [planner.job(name) for name in ours if name not in update.failed]
        step: Callable[..., Any] = learn_from_scene
        if len(self._sample) == 1 and isinstance(executor, LocalExecutor):  # where nothing travels
            step = partial(step, keeps_labels=True)
        flows = SceneFlows(executor, planner.run, step, self._config.cluster.views_per_task)
        outcomes = flows.run(jobs, "Sampling") | self._learn_from_stored(executor)
        lessons = {name: got for name, got in outcomes.items() if isinstance(got, Lesson)}
        planner.first_passes = {name: lesson.cost for name, lesson in lessons.items()}
        failed = {n: outcomes[n] for n in ours if isinstance(outcomes.get(n), Failure)}
        sample = describe_sample(planner, list(lessons), {}) | {
            name: Sampled(failed_version(planner, name), []) for name in failed
        }
        update.fail(failed)
        self.stored = None
        if lessons:
            examples = {name: lesson.examples for name, lesson in lessons.items()}
            with using_threads(spare_threads(self._config.cluster.cpus)):
                model = fit_class_model(examples, self._config.seed)
            self.stored = StoredClassModel(
                model, self._key, sorted(self._clicked), self._sample | sample
            )
            self.stored.write(self._store)

    def plan(self) -> Plan[SceneJob]:
        if not self.stored:
            self._store.fence.remove(self._store.class_model)  # or `predict` would still use it
            return self._planner.plan()
        plan, model = self._planner.plan(self.stored.reference(self._store)), self.stored.model
        plan.class_model = ClassModelSummary(
            fitted_because=self.reason, scenes=model.scenes, classes=model.classes
        )
        return plan

    def _learn_from_stored(self, executor: Executor) -> dict[str, Any]:
        """The scenes of other runs, whose scans and click files this one has not been given."""
        update, run = self._planner.update, self._planner.run
        records = [
            update.whole_records()[name] for name in self._sample if name not in update.scans
        ]
        calls = (SceneCall(r.scene, points_memory(r.points), (r,)) for r in records)
        step = partial(learn_from_stored, run)
        return dict(for_each_scene(executor, "Sampling", step, calls, len(records)))
