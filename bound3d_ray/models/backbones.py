"""What every backbone takes and gives, and how one is built from its name."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from bound3d_ray.models.settings import BACKBONES, ModelSettings


class Points(NamedTuple):
    """The scenes of a batch, in any order of rows."""

    feat: Tensor  # (N, C)
    cells: Tensor  # (N, 4) scene, x, y, z; a MinkUNet needs distinct rows
    coord: Tensor  # (N, 3) float32, in cells
    on_boundary: Tensor | None = None  # (N,) as `label` found it


class Classifier(nn.Module):
    """A 1x1 convolution with a bias."""

    def __init__(self, inputs: int, classes: int) -> None:
        super().__init__()
        self.kernel = nn.Parameter(torch.randn(inputs, classes) * 0.02)
        self.bias = nn.Parameter(torch.zeros(1, classes))

    def forward(self, feat: Tensor) -> Tensor:
        return torch.addmm(self.bias, feat, self.kernel)


class Backbone(nn.Module):
    final: Classifier

    def features(self, points: Points) -> Tensor:
        """What `final` classifies, row for row."""
        raise NotImplementedError

    def forward(
        self,
        feat: Tensor,
        cells: Tensor,
        coord: Tensor | None = None,
        on_boundary: Tensor | None = None,
    ) -> Tensor:
        """Logits for the fields of `Points`. Without `coord`, a point is its cell's centre."""
        coord = cells[:, 1:].float() + 0.5 if coord is None else coord
        return self.final(self.features(Points(feat, cells, coord, on_boundary)))


def backbone_of(settings: ModelSettings, inputs: int, classes: int) -> Backbone:
    return resolve_name(f"{__package__}.{BACKBONES[settings.backbone]}")(settings, inputs, classes)


def build_backbone(
    name: str, inputs: int, classes: int, engine: Any = "native", **options: Any
) -> Backbone:
    """`options` are further fields of `ModelSettings`."""
    return backbone_of(ModelSettings(name, engine=engine, **options), inputs, classes)
