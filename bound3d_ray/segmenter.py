"""A trained model: its file, and labels for clouds in memory. It needs no Ray."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.config.loading import changes, load_config, part_of
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.method.boundaries.find import Boundaries, find_boundaries
from bound3d_ray.method.geometry.graph import Graph, build_graph
from bound3d_ray.scene import UNLABELLED, Cloud, Labels, Origin, checked_cloud
from bound3d_ray.store.files import absolute, list_files, write_bytes
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.store.tensor_files import Write, read_tensors, write_tensors
from bound3d_ray.training.inference import probabilities
from bound3d_ray.training.inputs import describe
from bound3d_ray.training.network import Network

_FIXED_BY_TRAINING = (
    "cloud.",
    "model.backbone",
    "model.voxel",
    "model.colour",
    "model.graph_",
    "model.attention_pooling",
)


@dataclass(frozen=True)
class StoredModel:
    weights: dict[str, Tensor]  # the backbone's; a MinkUNet's have MinkowskiEngine's names
    classes: list[str]
    classes_listed: bool
    colour: bool  # whether training saw any
    settings: LearningSettings

    @classmethod
    def read(cls, path: str) -> "StoredModel":
        weights, described = read_tensors(path)
        try:
            settings = part_of(load_config(None, base=described.pop("config")), LearningSettings)
            return cls(weights, settings=settings, **described)
        except (KeyError, TypeError, UsageError) as error:
            raise InputError(f"{path}: not the model.safetensors of a run: {error}") from error

    def write(self, path: str, write: Write = write_bytes) -> None:
        described = {key: getattr(self, key) for key in ("classes", "classes_listed", "colour")}
        write_tensors(path, self.weights, described | {"config": asdict(self.settings)}, write)

    def defaults(self) -> dict[str, Any]:
        """Its settings, less those that belong to the machine it was trained on."""
        values = asdict(self.settings)
        del values["model"]["engine"], values["model"]["precision"]
        return values

    def check(self, settings: LearningSettings) -> None:
        if changed := changes(self.settings, settings, *_FIXED_BY_TRAINING):
            raise UsageError(f"the model was trained with {changed}")


def find_model(run: str) -> str:
    """The model's file, given that file or its run."""
    store = RunStore(run)
    path = absolute(run) if run.endswith(".safetensors") else store.model
    if list_files(path):
        return path
    if list_files(store.checkpoint):
        raise UsageError(f"{store.root}: training has not finished; run `train` again to resume")
    raise UsageError(f"{path}: no such model; `train` writes one")


@dataclass(frozen=True)
class Prediction:
    classes: list[str]
    label: Ints  # (N,) indices into `classes`; UNLABELLED only without a usable position
    confidence: Floats  # (N,)


class Segmenter:
    def __init__(self, model: StoredModel, settings: LearningSettings, device: str) -> None:
        model.check(settings)
        self.classes, self.settings, self._colour = model.classes, settings, model.colour
        self._network = Network(settings.model, len(model.classes))
        try:
            self._network.backbone.load_state_dict(model.weights)
        except RuntimeError as error:
            raise InputError(f"the weights do not fit the backbone: {error}") from error
        self._network.to(torch.device(device)).eval()

    @classmethod
    def load(cls, run: str | Path, *overrides: str, device: str = "cpu") -> "Segmenter":
        """`run` is a run or its model file; `overrides` are `key=value`, as for `--set`."""
        model = StoredModel.read(find_model(str(run)))
        return cls(model, load_config(None, overrides, model.defaults()), device)

    def predict(self, coord: ArrayLike, colour: ArrayLike | None = None) -> Prediction:
        """`coord` is (N, 3) in metres with z up; `colour` is (N, 3) RGB bytes."""
        labels = self.segment(checked_cloud(coord, colour))[2]
        return Prediction(self.classes, labels.label, labels.confidence)

    def segment(self, cloud: Cloud) -> tuple[Graph, Boundaries, Labels]:
        if self._colour and not cloud.has_colour():
            raise InputError(
                "the scan has no colour, but the model was trained with colour; "
                "train one with --set model.colour=false"
            )
        graph = build_graph(*cloud, self.settings.cloud)
        boundaries = find_boundaries(graph, (), self.settings)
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
