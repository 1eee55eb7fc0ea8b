"""A backbone with the auxiliary head, on a device and in a precision."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.method.backends.gpu.card import why_unusable
from bound3d_ray.method.collection.features import FEATURES
from bound3d_ray.models.backbones import Points, backbone_of
from bound3d_ray.models.minkunet import ENGINES
from bound3d_ray.models.region_encoder import CHANNELS, RegionEncoder
from bound3d_ray.models.settings import ModelSettings
from bound3d_ray.scene import class_key
from bound3d_ray.training.inputs import POINT_CHANNELS, Voxels
from bound3d_ray.training.states import below

_REGIONS = "regions."  # what the encoder's weights start with, beside the backbone's own names
_USUAL_HEIGHT, _HEIGHTS = 1.3, (-0.3, 4)  # metres


class Network(nn.Module):
    def __init__(
        self,
        settings: ModelSettings,
        classes: int,
        auxiliary: bool = False,
        inputs: int = len(POINT_CHANNELS),
        regions: bool = False,
    ) -> None:
        super().__init__()
        self.settings, self.classes = settings, classes
        self.backbone = backbone_of(settings, inputs + regions * (1 + CHANNELS), classes)
        self.regions = RegionEncoder(FEATURES, classes) if regions else None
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

    def weights(self) -> dict[str, Tensor]:
        """All but the auxiliary head's."""
        of_regions = self.regions.state_dict(prefix=_REGIONS) if self.regions else {}
        return {**self.backbone.state_dict(), **of_regions}

    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        of_backbone = {name: weights[name] for name in weights if not name.startswith(_REGIONS)}
        try:
            self.backbone.load_state_dict(of_backbone)
            if self.regions:
                self.regions.load_state_dict(below(weights, _REGIONS))
        except RuntimeError as error:
            raise InputError(f"the weights do not fit the backbone: {error}") from error

    def inherit(self, weights: Mapping[str, Tensor], theirs: list[str], ours: list[str]) -> None:
        """Takes the weights of a network with other classes. A shared class keeps its own."""
        fitting, known = dict(weights), {class_key(name): n for n, name in enumerate(theirs)}
        kept = [number for number, name in enumerate(ours) if class_key(name) in known]
        for name, fresh in self.weights().items():
            if name.removeprefix(_REGIONS).startswith("final."):
                fitting[name] = fresh.cpu().clone()
                fitting[name][:, kept] = weights[name][:, [known[class_key(ours[n])] for n in kept]]
        self.load_weights(fitting)

    def forward(self, voxels: Voxels, stop_gradient: bool = True) -> tuple[Tensor, Tensor | None]:
        """The main head's and the auxiliary head's logits, for each of `voxels.of_point`."""
        feat, *places, of_point = map(self._tensor, voxels[:-1])
        of_patches: Tensor | float = 0.0
        if self.regions:
            assert voxels.regions
            features, height, patch_of_voxel, patch = map(self._tensor, voxels.regions)
            channels, logits = self.regions(features)
            height = height.clamp(*_HEIGHTS)[:, None] - _USUAL_HEIGHT
            feat = torch.cat([feat, height, channels.index_select(0, patch_of_voxel)], 1)
            of_patches = logits.index_select(0, patch)
        # With its cache, a weight that serves many runs of rows sums their gradients in bfloat16.
        with torch.autocast(
            self.device.type, torch.bfloat16, enabled=self._in_bfloat16(), cache_enabled=False
        ):
            features = self.backbone.features(Points(feat, *places)).float()
        main = self.backbone.final(features).index_select(0, of_point) + of_patches
        if self.auxiliary is None:
            return main, None
        seen = features.detach() if stop_gradient else features
        return main, self.auxiliary(seen).index_select(0, of_point)

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _in_bfloat16(self) -> bool:
        if self.settings.precision != "auto":
            return self.settings.precision == "bfloat16"
        # On a CPU the float32 kernel skips absent neighbours, which the bfloat16 path cannot.
        native_on_gpu = self.settings.engine != "minkowski" and self.device.type == "cuda"
        return native_on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def torch_threads(count: int | None = None) -> Iterator[None]:
    """Afterwards, their number is what it was."""
    before = torch.get_num_threads()
    torch.set_num_threads(count or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def check_engine(settings: ModelSettings) -> None:
    ENGINES[settings.engine]()


def local_device(settings: WorkerSettings, say: Callable[[str], None]) -> str:
    if settings.device == "cpu":
        return "cpu"
    if not (problem := why_unusable()):
        return "cuda"
    if settings.device == "cuda":
        raise UsageError(f"workers.device=cuda, but {problem}")
    if torch.cuda.is_available():
        say(f"The GPU is passed over, since {problem}")
    return "cpu"
