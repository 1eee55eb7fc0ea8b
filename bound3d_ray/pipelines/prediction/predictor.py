"""What `predict` needs of a model."""

from typing import Protocol

from bound3d_ray.cluster.executor import NetworkPlace
from bound3d_ray.config.loading import Config, changes, part_of, stored_config
from bound3d_ray.errors import UsageError
from bound3d_ray.method.prepared import prepare_cloud
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.pipelines.results import Result
from bound3d_ray.scene import Cloud
from bound3d_ray.settings import Settings
from bound3d_ray.store.class_model_file import StoredClassModel
from bound3d_ray.store.label_store import METHOD_VERSION, LabelStore, fingerprint


class Predictor(Protocol):
    """Small, since it travels with each task. A worker loads the model itself, once."""

    settings: Settings
    classes: list[str]
    classes_listed: bool
    key: str  # a fingerprint of all that shapes its labels

    def segment(self, cloud: Cloud, place: NetworkPlace, watch: Stopwatch) -> Result: ...


class ClassModelPredictor:
    def __init__(self, store: LabelStore, config: Config) -> None:
        stored, described = StoredClassModel.needed(store), store.description() or {}
        if changed := changes(part_of(stored_config(store), Settings), config, "cloud."):
            raise UsageError(f"{store.root}: its class model was fitted with {changed}")
        self.settings, self._model = part_of(config, Settings), stored.reference(store)
        self.classes, self.classes_listed = described["classes"], described["classes_listed"]
        self.key = fingerprint(self._model.digest, METHOD_VERSION, self.settings)

    def segment(self, cloud: Cloud, place: NetworkPlace, watch: Stopwatch) -> Result:
        with watch("model"):
            model = self._model.load()
        with watch("prediction"):
            prepared = prepare_cloud(cloud, self.settings)
            labels = prepared.label_unclicked(model, "", self.settings, everywhere=True)
        return Result(*prepared, labels, model.classes)
