"""A generated scene as the network sees it."""

import numpy as np
import torch

from bound3d_ray.config.training import LearningSettings
from bound3d_ray.method.collection.features import describe_patches
from bound3d_ray.method.prepared import prepare_cloud
from bound3d_ray.models.settings import ModelSettings
from bound3d_ray.scene import Cloud, Truth
from bound3d_ray.settings import Settings
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.training.augment import Batch
from bound3d_ray.training.inputs import describe, stack, voxelise
from bound3d_ray.training.trainer import Trainer

VOXEL = 0.03


class Room:
    def __init__(self, cloud: Cloud, truth: Truth) -> None:
        graph, boundaries = prepare_cloud(cloud, Settings())
        self.patches = describe_patches(graph, boundaries)
        self.surface = describe(graph, boundaries, True, self.patches)
        self._label = np.empty(len(graph.coord), np.int32)
        self._label[graph.node_of_point], self._distance = truth.segment, boundaries.distance

    def batch(self, voxel: float = VOXEL) -> Batch:
        clicked = (np.arange(len(self._label)) % 100 == 0) & (self._label >= 0)
        views = stack([voxelise(self.surface, voxel)] * 2)
        return Batch(views, self._label, clicked, self._distance)

    def trainer(self, model: ModelSettings, steps: int, device: str) -> Trainer:
        counts = np.bincount(self._label + 1, minlength=len(CLASSES) + 1)[1:].tolist()
        regions = [self.patches.features.mean(0), self.patches.features.std(0) + 1]
        shape = LearningSettings(model=model), counts, steps, torch.device(device)
        return Trainer(*shape, regions=np.array(regions).tolist())
