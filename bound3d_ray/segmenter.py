"""A trained model's labels for clouds in memory. It needs no Ray."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.config.loading import load_config
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import InputError
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.prepared import prepare_cloud
from bound3d_ray.scene import UNLABELLED, Cloud, Labels, Origin, checked_cloud
from bound3d_ray.training.inference import probabilities
from bound3d_ray.training.inputs import describe
from bound3d_ray.training.network import Network
from bound3d_ray.training.stored_model import StoredModel, find_model


@dataclass(frozen=True)
class Prediction:
    classes: list[str]
    label: Ints  # (N,) indices into `classes`; UNLABELLED only without a usable position
    confidence: Floats  # (N,)


class Segmenter:
    def __init__(self, model: StoredModel, settings: LearningSettings, device: str) -> None:
        model.check(settings)
        self.classes, self.settings, self._colour = model.classes, settings, model.colour
        self._model, self._device = model, device
        self._network = Network(settings.model, len(model.classes))
        try:
            self._network.backbone.load_state_dict(model.weights)
        except RuntimeError as error:
            raise InputError(f"the weights do not fit the backbone: {error}") from error
        self._network.to(torch.device(device)).eval()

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
        labels = self.segment(checked_cloud(coord, colour))[2]
        return Prediction(self.classes, labels.label, labels.confidence)

    def segment(self, cloud: Cloud) -> tuple[Graph, Boundaries, Labels]:
        if self._colour and not cloud.has_colour():
            raise InputError(
                "the scan has no colour, but the model was trained with colour; "
                "train one with --set model.colour=false"
            )
        graph, boundaries = prepare_cloud(cloud, self.settings)
        surface, count = describe(graph, boundaries, self._colour), len(graph.coord)
        best, confidence = np.empty(count, np.int32), np.empty(count, np.float32)
        tiles = probabilities(self._network, surface, boundaries, self.settings.prediction)
        for rows, probability in tiles:
            best[rows], confidence[rows] = probability.argmax(1), probability.max(1)
        labels = Labels(
            graph.at_points(best, UNLABELLED),
            graph.at_points(confidence, 0),
            graph.at_points(np.full(count, Origin.NETWORK, np.uint8), Origin.NONE),
            np.zeros(len(cloud.coord), np.uint8),
            graph.at_points(boundaries.distance, np.nan),
            [],
        )
        return graph, boundaries, labels
