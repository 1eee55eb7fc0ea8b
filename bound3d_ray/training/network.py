"""A backbone with the auxiliary head, on a device and in a precision."""

import os

import torch
from torch import Tensor, nn

from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.errors import UsageError
from bound3d_ray.models.backbones import Points, backbone_of
from bound3d_ray.models.minkunet import ENGINES
from bound3d_ray.models.settings import ModelSettings
from bound3d_ray.training.inputs import CHANNELS, Voxels


class Network(nn.Module):
    def __init__(
        self, settings: ModelSettings, classes: int, auxiliary: bool = False, inputs: int = CHANNELS
    ) -> None:
        super().__init__()
        self.settings, self.classes = settings, classes
        self.backbone = backbone_of(settings, inputs, classes)
        if settings.precision == "bfloat16":
            # On a CPU, oneDNN keeps a kernel for each shape, and no shape here comes twice.
            for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
                os.environ.setdefault(cache, "16")
        self.auxiliary = None
        if auxiliary:
            self.auxiliary = nn.Linear(len(self.backbone.final.kernel), classes)

    @property
    def device(self) -> torch.device:
        return self.backbone.final.kernel.device

    def forward(self, voxels: Voxels, stop_gradient: bool = True) -> tuple[Tensor, Tensor | None]:
        """The main head's and the auxiliary head's logits, for each of `voxels.of_point`."""
        *points, of_point = (torch.from_numpy(array).to(self.device) for array in voxels)
        # With its cache, a weight that serves many runs of rows sums their gradients in bfloat16.
        with torch.autocast(
            self.device.type, torch.bfloat16, enabled=self._in_bfloat16(), cache_enabled=False
        ):
            features = self.backbone.features(Points(*points)).float()
        main = self.backbone.final(features).index_select(0, of_point)
        if self.auxiliary is None:
            return main, None
        seen = features.detach() if stop_gradient else features
        return main, self.auxiliary(seen).index_select(0, of_point)

    def _in_bfloat16(self) -> bool:
        if self.settings.precision != "auto":
            return self.settings.precision == "bfloat16"
        # On a CPU the float32 kernel skips absent neighbours, which the bfloat16 path cannot.
        native_on_gpu = self.settings.engine != "minkowski" and self.device.type == "cuda"
        return native_on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)


def check_engine(settings: ModelSettings) -> None:
    ENGINES[settings.engine]()


def local_device(settings: WorkerSettings) -> str:
    available = settings.device != "cpu" and torch.cuda.is_available()
    if settings.device == "cuda" and not available:
        raise UsageError("workers.device=cuda, but PyTorch sees no GPU")
    return "cuda" if available else "cpu"
