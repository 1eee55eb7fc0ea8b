"""What `predict` needs of a model."""

from dataclasses import asdict
from typing import Any, Protocol

from bound3d_ray.cluster.executor import NetworkPlace
from bound3d_ray.config.loading import Choices, Config, changes, part_of, stored_config
from bound3d_ray.errors import UsageError
from bound3d_ray.method.prepared import PreparedScene
from bound3d_ray.pipelines.results import Result
from bound3d_ray.scene import class_key, with_none
from bound3d_ray.settings import Settings
from bound3d_ray.store.class_model_file import StoredClassModel
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.label_store import METHOD_VERSION, LabelStore


class Predictor(Protocol):
    """Small, since it travels with each task. A worker loads the model itself, once."""

    settings: Settings
    classes: list[str]
    classes_listed: bool
    is_calibrated: bool
    key: str  # a fingerprint of all that shapes its labels

    def segment(self, scene: PreparedScene, has_colour: bool, place: NetworkPlace) -> Result: ...


class ClassModelPredictor:
    is_calibrated = True

    def __init__(self, store: LabelStore, config: Config) -> None:
        stored, described = StoredClassModel.needed(store), store.description() or {}
        if changed := changes(part_of(stored_config(store), Settings), config, "cloud."):
            raise UsageError(f"{store.root}: its class model was fitted with {changed}")
        self.settings, self._model = part_of(config, Settings), stored.reference(store)
        self.classes, self.classes_listed = described["classes"], described["classes_listed"]
        self._abstain = config.prediction.abstain and with_none(self.classes) != self.classes
        self.key = fingerprint(self._model.digest, METHOD_VERSION, self.settings, self._abstain)

    def segment(self, scene: PreparedScene, has_colour: bool, place: NetworkPlace) -> Result:
        model = self._model.load()
        labels = scene.predict(model, self.settings, self._abstain)
        return Result(*scene, labels, with_none(model.classes))


def prediction_config(run: str, choices: Choices) -> Config:
    """The settings that the model was made with lie beneath the user's."""
    if store := _label_store(run):
        return choices.over(asdict(part_of(stored_config(store), Settings)))
    from bound3d_ray.training.stored_model import StoredModel, find_model

    return choices.over(StoredModel.read(find_model(run)).defaults())


def open_predictor(run: str, config: Config) -> Predictor:
    if store := _label_store(run):
        return ClassModelPredictor(store, config)
    from bound3d_ray.pipelines.prediction.network import NetworkPredictor

    return NetworkPredictor(run, config)


def predictor_beside(run: str, config: Config) -> Predictor:
    """For `label` and `annotate`, whose `config` has no say but in `cloud` and `prediction`."""
    return open_predictor(run, prediction_config(run, Choices.read(overrides=_shared(config))))


def spelt_as_listed(
    predictor: Predictor | None, listed: list[str] | None, model: str | None
) -> set[str]:
    """The model's classes, as the list spells them or else as clicks do."""
    spelling = {class_key(name): name for name in listed or ()}
    keys = [class_key(name) for name in predictor.classes] if predictor else []
    if listed and (unlisted := [key for key in keys if key not in spelling]):
        raise UsageError(f"{model}: predicts {', '.join(unlisted)}; add that to --classes")
    return {spelling.get(key, key) for key in keys}


def model_settings(run: str | None) -> dict[str, Any]:
    """What lies beneath the user's settings where `label` or `annotate` is given a model."""
    return _shared(prediction_config(run, Choices({}))) if run else {}


def _shared(config: Config) -> dict[str, Any]:
    return {"cloud": asdict(config.cloud), "prediction": asdict(config.prediction)}


def _label_store(run: str) -> LabelStore | None:
    store = LabelStore(run)
    return store if (store.description() or {}).get("command") == store.command else None
