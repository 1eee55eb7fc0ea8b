"""A trained network as the predictor. Only this part of `predict` needs PyTorch."""

from functools import lru_cache

import torch

from bound3d_ray.arrays import Floats
from bound3d_ray.cluster.cards import Card
from bound3d_ray.cluster.executor import NetworkPlace
from bound3d_ray.config.loading import Config, part_of
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import RunStoppedError
from bound3d_ray.method.prepared import PreparedScene
from bound3d_ray.pipelines.results import Result
from bound3d_ray.segmenter import Segmenter
from bound3d_ray.settings import Settings
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.training.inputs import Voxels
from bound3d_ray.training.stored_model import StoredModel, find_model


class NetworkPredictor:
    def __init__(self, run: str, config: Config) -> None:
        model, settings = (
            StoredModel.read(path := find_model(run)),
            part_of(config, LearningSettings),
        )
        # What is wrong with the model is no scene's failure.
        self.is_calibrated = Segmenter(model, settings, "cpu").is_calibrated
        self._file = path, model.digest(), settings
        self.settings: Settings = settings
        self.classes, self.classes_listed = model.classes, model.classes_listed
        shaping = settings.cloud, settings.views, settings.boundaries, settings.model
        self.key = fingerprint(self._file[1], model.classes, settings.prediction, *shaping)

    def segment(self, scene: PreparedScene, has_colour: bool, place: NetworkPlace) -> Result:
        if place.threads:
            torch.set_num_threads(place.threads)
        segmenter = _load(*self._file, "cpu")

        def forward(voxels: Voxels) -> list[Floats]:
            found = place.on_card and place.on_card(_forward, self._file, voxels)[1]
            return found or segmenter.forward(voxels)

        return Result(*scene, segmenter.segment(scene, has_colour, forward), segmenter.outputs)


def _forward(file: tuple[str, str, LearningSettings], voxels: Voxels, card: Card) -> list[Floats]:
    return _load(*file, card.device).forward(voxels)


@lru_cache(2)  # for a CPU and a card
def _load(path: str, digest: str, settings: LearningSettings, device: str) -> Segmenter:
    model = StoredModel.read(path)
    if model.digest() != digest:
        raise RunStoppedError(f"{path}: changed during the run; run again")
    return Segmenter(model, settings, device)
