"""What all kinds of export share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bound3d_ray.arrays import Bytes
from bound3d_ray.cluster.costs import points_memory
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.executor import Executor
from bound3d_ray.errors import Failure
from bound3d_ray.formats.exports.folder import ExportFolder
from bound3d_ray.formats.exports.scene import LabelledScene
from bound3d_ray.scans.stored_scene import StoredScene
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord


@dataclass(frozen=True)
class Writing:
    """What travels with each task."""

    store: LabelStore
    settings: Settings  # that the labels were made with
    kind: str
    root: str
    classes: list[str]
    palette: Bytes | None

    def open(self, record: SceneRecord) -> LabelledScene:
        stored = StoredScene(self.store, record, self.classes, self.settings)
        shown = self.classes, self.palette
        return LabelledScene(
            record, stored.cloud, stored.labels, *shown, stored.prepare, stored.objects
        )


@dataclass
class ExportJob:
    shared: Writing
    folder: ExportFolder
    executor: Executor
    records: dict[str, SceneRecord]
    failures: dict[str, str]
    notes: list[str] = field(default_factory=list)

    def run(
        self, doing: str, step: Callable[..., Any], tasks: Iterable[tuple[Any, ...]]
    ) -> dict[str, Any]:
        """Each task is a scene's record, and any further arguments. Failures are noted."""
        calls = [SceneCall(task[0].scene, points_memory(task[0].points), task) for task in tasks]
        done = {}
        each = partial(step, self.shared)
        for name, outcome in for_each_scene(self.executor, doing, each, calls, len(calls)):
            if isinstance(outcome, Failure):
                self.failures[name] = outcome.cause
            else:
                done[name] = outcome
        return done
