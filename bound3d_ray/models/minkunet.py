"""The residual sparse U-Net of Choy et al., with the parameter names of their examples."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from torch import Tensor, nn

from bound3d_ray.models.backbones import Backbone, Classifier, Points
from bound3d_ray.models.settings import ModelSettings
from bound3d_ray.models.sparse.engine import Engine, Sparse
from bound3d_ray.models.sparse.minkowski import minkowski_engine
from bound3d_ray.models.sparse.native import NATIVE, PYTORCH, triton_engine

_DEPTH = 4


class Shape(NamedTuple):
    planes: tuple[int, ...]  # of the four stages down and the four up
    blocks: tuple[int, ...]
    stem_size: int = 5
    stem_planes: int = 32


ENGINES: dict[str, Callable[[], Engine]] = {
    "native": lambda: NATIVE,
    "pytorch": lambda: PYTORCH,
    "triton": triton_engine,
    "minkowski": minkowski_engine,
}


class _Block(nn.Module):
    def __init__(self, engine: Engine, inputs: int, planes: int) -> None:
        super().__init__()
        self._engine = engine
        self.conv1, self.norm1 = engine.convolution(inputs, planes, 3), engine.batch_norm(planes)
        self.conv2, self.norm2 = engine.convolution(planes, planes, 3), engine.batch_norm(planes)
        self.downsample = nn.Sequential()
        if inputs != planes:
            self.downsample.extend(
                [engine.convolution(inputs, planes, 1), engine.batch_norm(planes)]
            )

    def forward(self, x: Sparse) -> Sparse:
        inner = self._engine.relu(self.norm1(self.conv1(x)))
        return self._engine.relu(self.norm2(self.conv2(inner)) + self.downsample(x))


class MinkUNet(Backbone):
    def __init__(self, shape: Shape, settings: ModelSettings, inputs: int, classes: int) -> None:
        super().__init__()
        engine = ENGINES[settings.engine]()
        self._engine, width = engine, shape.stem_planes
        self.conv0p1s1 = engine.convolution(inputs, width, shape.stem_size)
        self.bn0 = engine.batch_norm(width)
        self._stages: list[tuple[str, str, str]] = []
        skipped = []
        for stage, (planes, blocks) in enumerate(zip(shape.planes, shape.blocks, strict=True)):
            if stage < _DEPTH:
                names = f"conv{stage + 1}p{2**stage}s2", f"bn{stage + 1}", f"block{stage + 1}"
                resample, norm = engine.down(width, width), engine.batch_norm(width)
                skipped.append(width)
            else:
                stride = 2 ** (2 * _DEPTH - stage)
                names = f"convtr{stage}p{stride}s2", f"bntr{stage}", f"block{stage + 1}"
                resample, norm = engine.up(width, planes), engine.batch_norm(planes)
                width = planes + skipped.pop()
            chain = (_Block(engine, planes if n else width, planes) for n in range(blocks))
            for name, module in zip(names, (resample, norm, nn.Sequential(*chain)), strict=True):
                self.add_module(name, module)
            self._stages.append(names)
            width = planes
        self.final = Classifier(width, classes)

    def features(self, points: Points) -> Tensor:
        engine, skipped = self._engine, []
        x, in_input_order = engine.tensor(points.feat, points.cells)
        x = engine.relu(self.bn0(self.conv0p1s1(x)))
        for stage, names in enumerate(self._stages):
            resample, norm, blocks = map(self.get_submodule, names)
            if stage < _DEPTH:
                skipped.append(x)
            x = engine.relu(norm(resample(x)))
            x = blocks(x if stage < _DEPTH else engine.concatenate(x, skipped.pop()))
        return in_input_order(x.F)


small = partial(MinkUNet, Shape((32, 64, 96, 96, 96, 64, 32, 32), (1,) * 8, stem_size=3))
minkunet_14a = partial(MinkUNet, Shape((32, 64, 128, 256, 128, 128, 96, 96), (1,) * 8))
minkunet_18 = partial(MinkUNet, Shape((32, 64, 128, 256, 256, 128, 96, 96), (2,) * 8))
minkunet_34c = partial(
    MinkUNet, Shape((32, 64, 128, 256, 256, 128, 96, 96), (2, 3, 4, 6, 2, 2, 2, 2))
)
