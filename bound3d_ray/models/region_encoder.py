"""What a backbone is told about the patch and the regions that each point lies in."""

import torch
from torch import Tensor, nn

from bound3d_ray.models.backbones import Classifier
from bound3d_ray.models.layers import perceptron

CHANNELS = 20
_HIDDEN = 128
# In standard deviations. A few rooms have few regions, which would be learnt by heart.
_PATCH_NOISE, _SHARED_NOISE = 0.15, 0.1


class RegionEncoder(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.hidden = perceptron(features, _HIDDEN, _HIDDEN // 2)
        self.channels = nn.Linear(_HIDDEN // 2, CHANNELS)
        self.final = Classifier(_HIDDEN // 2, classes)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """For each patch: channels for the backbone, and logits to add to the backbone's."""
        values = (features - self.mean) / self.spread
        if self.training:
            values += _PATCH_NOISE * torch.randn_like(values)
            values += _SHARED_NOISE * torch.randn_like(self.mean)
        hidden = self.hidden(values)
        return self.channels(hidden), self.final(hidden)
