"""The networks that `model.backbone` can name."""

from collections.abc import Callable
from functools import partial

from bound3d_ray.models import minkunet
from bound3d_ray.models.engine import Engine
from bound3d_ray.models.minkowski import minkowski_engine
from bound3d_ray.models.minkunet import MinkUNet
from bound3d_ray.models.native import NATIVE, triton_engine

_BACKBONES: dict[str, Callable[[Engine, int, int], MinkUNet]] = {
    "small": partial(MinkUNet, minkunet.SMALL),
    "minkunet14a": partial(MinkUNet, minkunet.MINKUNET_14A),
    "minkunet18": partial(MinkUNet, minkunet.MINKUNET_18),
    "minkunet34c": partial(MinkUNet, minkunet.MINKUNET_34C),
}
ENGINES: dict[str, Callable[[], Engine]] = {
    "native": lambda: NATIVE,
    "triton": triton_engine,
    "minkowski": minkowski_engine,
}


def build_backbone(name: str, inputs: int, classes: int, engine: str = "native") -> MinkUNet:
    return _BACKBONES[name](ENGINES[engine](), inputs, classes)
