"""Any backbone, conditioned on a shape's category, and its file."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import Tensor

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.config.loading import Config, load_config
from bound3d_ray.config.parts import PartSettings
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.models.settings import ModelSettings
from bound3d_ray.parts.shapes import Categories, Shape, category_among
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.store.tensor_files import Write, read_tensors, write_tensors
from bound3d_ray.training.inputs import POOLED_CHANNELS, Voxels, pool_points, stack
from bound3d_ray.training.network import Network

_POSITION_GAIN = 3  # to about unit spread


class PartModel:
    """Each point sees its category as one-hot channels, and can take only that one's parts."""

    def __init__(
        self, model: ModelSettings, parts: PartSettings, classes: list[str], categories: Categories
    ) -> None:
        if model.graph_points == "found":
            raise UsageError("model.graph_points=found is for scans that `label` has seen")
        self.settings, self.classes, self.categories = parts, classes, categories
        self.network = Network(model, len(classes), inputs=6 + len(categories) + POOLED_CHANNELS)
        self._foreign = np.array(
            [
                np.isin(range(len(classes)), part_list, invert=True)
                for part_list in categories.values()
            ]
        )

    def logits(self, views: Sequence[Shape]) -> Tensor:
        """For the usable points of each, in turn."""
        numbers = [
            [*self.categories].index(category_among(self.categories, view)) for view in views
        ]
        logits = self.network(stack(list(map(self._voxels, views, numbers))))[0]
        foreign = self._foreign[numbers].repeat([len(view.coord) for view in views], 0)
        return logits.masked_fill(torch.from_numpy(foreign).to(logits.device), -torch.inf)

    def _voxels(self, shape: Shape, category: int) -> Voxels:
        one_hot = np.zeros((len(shape.coord), len(self.categories)), np.float32)
        one_hot[:, category] = 1
        columns = shape.coord * _POSITION_GAIN, np.abs(shape.normal), one_hot
        return pool_points(shape.coord, self.settings.voxel, columns, np.zeros(len(one_hot), bool))

    @torch.inference_mode()
    def predict(self, shape: Shape) -> tuple[Ints, Floats]:
        """A part and a confidence for each row of the shape's file."""
        if self.network.training:  # switching visits every layer, which a small shape notices
            self.network.eval()
        probability = self.logits([shape]).softmax(1).cpu().numpy()
        label = np.full(len(shape.usable), UNLABELLED, np.int32)
        confidence = np.zeros(len(label), np.float32)
        label[shape.usable], confidence[shape.usable] = probability.argmax(1), probability.max(1)
        return label, confidence

    def write(self, path: str, write: Write) -> None:
        config = {"model": asdict(self.network.settings), "parts": asdict(self.settings)}
        described = {"classes": self.classes, "categories": self.categories, "config": config}
        write_tensors(path, self.network.backbone.state_dict(), described, write)

    @classmethod
    def read(cls, path: str, machine: Config) -> "PartModel":
        """Of `machine`, only the engine and the precision count."""
        weights, described = read_tensors(path)
        try:
            stored, local = load_config(None, base=described["config"]), machine.model
            settings = replace(stored.model, engine=local.engine, precision=local.precision)
            model = cls(settings, stored.parts, described["classes"], described["categories"])
            model.network.backbone.load_state_dict(weights)
        except (KeyError, RuntimeError, UsageError) as error:
            raise InputError(f"{path}: not a model that `parts run` wrote: {error}") from error
        return model
