"""Trains a part model under full supervision, an epoch at a time."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from bound3d_ray.config.parts import PartSettings
from bound3d_ray.parts.model import PartModel
from bound3d_ray.parts.shapes import Shape
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.training.states import below, optimizer_state, restore_optimizer

_SHIFT = 0.03  # radii; more than a cell, so that the grid falls anywhere


class PartTrainer:
    def __init__(self, model: PartModel, seed: int) -> None:
        self._model, self._seed = model, seed
        self._optimizer = torch.optim.Adam(model.network.parameters(), fused=True)

    def epoch(self, shapes: Sequence[Shape], number: int) -> float:
        """Returns the mean loss. An epoch depends only on the state, the seed and its number."""
        settings, random = self._model.settings, np.random.default_rng([self._seed, number])
        torch.manual_seed(random.integers(1 << 31))
        self._model.network.train()
        self._optimizer.param_groups[0]["lr"] = settings.rate(number)
        order, losses = random.permutation(len(shapes)), []
        for batch in np.array_split(order, -(-len(shapes) // settings.batch)):
            views = [_view(shapes[n], settings, random) for n in batch]
            logits = self._model.logits(views)
            part = np.concatenate([view.part for view in views], dtype=np.int64)
            target = torch.from_numpy(part).to(logits.device)
            total = torch.nn.functional.cross_entropy(
                logits, target, ignore_index=UNLABELLED, reduction="sum"
            )
            loss = total / (target != UNLABELLED).sum().clamp(min=1)
            self._optimizer.zero_grad()
            loss.backward()
            self._optimizer.step()
            losses.append(loss.detach())
        return torch.stack(losses).mean().item()

    def state(self) -> dict[str, Tensor]:
        weights = self._model.network.state_dict(prefix="network/")
        return weights | optimizer_state(self._optimizer)

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self._model.network.load_state_dict(below(state, "network/"))
        restore_optimizer(self._optimizer, state)


def _view(shape: Shape, settings: PartSettings, random: Generator) -> Shape:
    """Shapes are aligned with one another, so none is turned."""
    rows = random.permutation(len(shape.coord))[: settings.points]
    stretch, shift = random.uniform(-1, 1, (2, 3)).astype(np.float32)
    return shape._replace(
        coord=shape.coord[rows] * (1 + settings.stretch * stretch) + _SHIFT * shift,
        normal=shape.normal[rows],
        part=shape.part[rows],
    )
