"""A trained model's labels for clouds in memory. It needs no Ray."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.config.loading import load_config
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import InputError
from bound3d_ray.method.collection.features import describe_patches
from bound3d_ray.method.geometry.graph import dissent
from bound3d_ray.method.objects.find import find_objects
from bound3d_ray.method.prepared import PreparedScene, prepare_cloud
from bound3d_ray.scene import UNLABELLED, Labels, Origin, checked_cloud
from bound3d_ray.training.calibration import calibrated, calibration_terms
from bound3d_ray.training.inference import Ensemble, Forward, head_probabilities
from bound3d_ray.training.inputs import Voxels, describe
from bound3d_ray.training.network import Network
from bound3d_ray.training.stored_model import StoredModel, find_model


@dataclass(frozen=True)
class Prediction:
    classes: list[str]
    label: Ints  # (N,) indices into `classes`; UNLABELLED if unwanted or without a usable position
    confidence: Floats  # (N,)
    unwanted: Bools  # (N,) whether the model takes the point for `none`
    object: Ints  # (N,) a number for each object, or UNLABELLED


class Segmenter:
    def __init__(self, model: StoredModel, settings: LearningSettings, device: str) -> None:
        model.check(settings)
        self.classes, self.settings = model.classes, settings
        self._model, self._device, self.outputs = model, device, model.outputs()
        network = Network(settings.model, len(self.outputs), regions=model.sees_regions)
        network.load_weights(model.weights)
        network.to(torch.device(device)).eval()
        self._ensemble = Ensemble(network, model.forests, settings.prediction)
        self.is_calibrated = bool(model.forests and settings.prediction.forest)

    def __reduce__(self) -> tuple[Any, ...]:
        """The weights travel, and the network is built again where they arrive."""
        return type(self), (self._model, self.settings, self._device)

    @classmethod
    def load(cls, run: str | Path, *overrides: str, device: str = "cpu") -> "Segmenter":
        """`run` is a run or its model file; `overrides` are `key=value`, as for `--set`."""
        model = StoredModel.read(find_model(str(run)))
        return cls(model, load_config(None, overrides, model.defaults()), device)

    def predict(self, coord: ArrayLike, colour: ArrayLike | None = None) -> Prediction:
        """`coord` is (N, 3) in metres with z up; `colour` is (N, 3) RGB, up to 255 or 1."""
        cloud = checked_cloud(coord, colour)
        labels = self.segment(scene := prepare_cloud(cloud, self.settings), cloud.has_colour())
        is_unwanted = labels.label == len(self.classes)
        label = np.where(is_unwanted, np.int32(UNLABELLED), labels.label)
        objects = find_objects(*scene, labels._replace(label=label))
        return Prediction(self.classes, label, labels.confidence, is_unwanted, objects)

    def segment(
        self, scene: PreparedScene, has_colour: bool, forward: Forward | None = None
    ) -> Labels:
        """The labels index the `outputs`."""
        graph, boundaries = scene
        best, confidence, terms = self.at_nodes(scene, has_colour, forward)
        return Labels(
            graph.at_points(best, UNLABELLED),
            graph.at_points(confidence if terms is None else calibrated(terms), 0),
            graph.at_points(np.full(len(best), Origin.NETWORK, np.uint8), Origin.NONE),
            np.zeros(len(graph.points), np.uint8),
            graph.at_points(boundaries.distance, np.nan),
            [],
        )

    def forward(self, voxels: Voxels) -> list[Floats]:
        return head_probabilities(self._ensemble.network, voxels)

    def at_nodes(
        self, scene: PreparedScene, has_colour: bool, forward: Forward | None = None
    ) -> tuple[Ints, Floats, Floats | None]:
        """The best class, its probability, and what calibrates that where a forest has voted."""
        if self._model.needs_colour and not has_colour:
            raise InputError(
                "the scan has no colour, but the model was trained with colour by a release "
                "before 0.5; train it again, and it predicts both"
            )
        patches = describe_patches(*scene)
        surface = describe(*scene, self._model.colour and has_colour, patches)
        classes, abstain = len(self.classes), self.settings.prediction.abstain
        best, chance = self._ensemble.likeliest(surface, patches, classes, abstain, forward)
        if not (forests := self._ensemble.forests_for(surface)):
            return best, chance, None
        others, in_band = (
            dissent(best, scene.graph.neighbours),
            np.isfinite(scene.boundaries.distance),
        )
        return best, chance, calibration_terms(chance, others, in_band, forests.agreement)
