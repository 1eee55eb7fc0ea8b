"""A trained network as the predictor. Only this part of `predict` needs PyTorch."""

import hashlib
from functools import lru_cache

import torch

from bound3d_ray.cluster.executor import NetworkPlace
from bound3d_ray.config.loading import Config, part_of
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import RunStoppedError
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.pipelines.results import Result
from bound3d_ray.scene import Cloud
from bound3d_ray.segmenter import Segmenter
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import fingerprint
from bound3d_ray.training.stored_model import StoredModel, find_model


class NetworkPredictor:
    def __init__(self, run: str, config: Config) -> None:
        model, settings = (
            StoredModel.read(path := find_model(run)),
            part_of(config, LearningSettings),
        )
        Segmenter(model, settings, "cpu")  # what is wrong with the model is no scene's failure
        self._file = path, _digest(model), settings
        self.settings: Settings = settings
        self.classes, self.classes_listed = model.classes, model.classes_listed
        shaping = settings.cloud, settings.views, settings.boundaries, settings.model
        self.key = fingerprint(self._file[1], model.classes, settings.prediction, *shaping)

    def segment(self, cloud: Cloud, place: NetworkPlace, watch: Stopwatch) -> Result:
        if place.threads:
            torch.set_num_threads(place.threads)
        with watch("model"):
            segmenter = _load(*self._file, place.device)
        with watch("prediction"):
            return Result(*segmenter.segment(cloud), self.classes)


def _digest(model: StoredModel) -> str:
    digest = hashlib.sha256()
    for name in sorted(model.weights):
        digest.update(model.weights[name].numpy().tobytes())
    return digest.hexdigest()


@lru_cache(1)
def _load(path: str, digest: str, settings: LearningSettings, device: str) -> Segmenter:
    model = StoredModel.read(path)
    if _digest(model) != digest:
        raise RunStoppedError(f"{path}: changed during the run; run again")
    return Segmenter(model, settings, device)
