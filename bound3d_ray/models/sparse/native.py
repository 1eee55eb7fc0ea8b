"""The default engine. Its parameters have MinkowskiEngine's names and shapes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn

from bound3d_ray.errors import UsageError
from bound3d_ray.method.backends.gpu.card import runs_triton
from bound3d_ray.models.layers import Norm
from bound3d_ray.models.sparse.convolution import (
    KernelChoice,
    Kernels,
    pytorch_kernels,
    sparse_convolution,
)
from bound3d_ray.models.sparse.engine import Engine
from bound3d_ray.models.sparse.maps import KernelMap, Level, first_level


@dataclass(frozen=True)
class SparseTensor:
    F: Tensor
    levels: tuple[Level, ...]  # from the input's down to this tensor's own
    kernels: KernelChoice

    def convolved(
        self, weights: Tensor, kernel_map: KernelMap, levels: tuple[Level, ...]
    ) -> "SparseTensor":
        return replace(
            self, F=sparse_convolution(self.F, weights, kernel_map, self.kernels), levels=levels
        )

    def __add__(self, other: "SparseTensor") -> "SparseTensor":
        return replace(self, F=self.F + other.F)


class _Weighted(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int = 2) -> None:
        super().__init__()
        shape = (inputs, outputs) if size == 1 else (size**3, inputs, outputs)
        self.size = size
        self.kernel = nn.Parameter(torch.randn(shape) / (size**3 * inputs) ** 0.5)


class Convolution(_Weighted):
    def forward(self, x: SparseTensor) -> SparseTensor:
        if self.size == 1:
            return replace(x, F=x.F @ self.kernel)
        return x.convolved(self.kernel, x.levels[-1].within(self.size), x.levels)


class Down(_Weighted):
    def forward(self, x: SparseTensor) -> SparseTensor:
        coarse, kernel_map = x.levels[-1].halved
        return x.convolved(self.kernel, kernel_map, (*x.levels, coarse))


class Up(_Weighted):
    def forward(self, x: SparseTensor) -> SparseTensor:
        down = x.levels[-2].halved[1]
        kernel_map = KernelMap(down.backward, down.forward, mirrored=False)
        return x.convolved(self.kernel, kernel_map, x.levels[:-1])


class BatchNorm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bn = Norm(channels)

    def forward(self, x: SparseTensor) -> SparseTensor:
        return replace(x, F=self.bn(x.F))


def _triton_kernels() -> KernelChoice:
    try:
        from bound3d_ray.models.sparse.triton_convolution import triton_kernels
    except ImportError as error:
        raise UsageError(f"model.engine=triton needs Triton: {error}") from error
    return triton_kernels


def _fastest_kernels(feat: Tensor) -> Kernels:
    return (_triton_kernels() if feat.is_cuda and runs_triton() else pytorch_kernels)(feat)


def sparse_tensor(
    feat: Tensor, cells: Tensor, kernels: KernelChoice = _fastest_kernels
) -> tuple[SparseTensor, Callable[[Tensor], Tensor]]:
    level, order = first_level(cells)
    rank = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=order.device))
    return SparseTensor(
        feat.index_select(0, order), (level,), kernels
    ), lambda out: out.index_select(0, rank)


NATIVE = Engine(
    convolution=Convolution,
    down=Down,
    up=Up,
    batch_norm=BatchNorm,
    relu=lambda x: replace(x, F=x.F.relu_()),
    concatenate=lambda x, y: replace(x, F=torch.cat([x.F, y.F], 1)),
    tensor=sparse_tensor,
)


PYTORCH = NATIVE._replace(tensor=partial(sparse_tensor, kernels=pytorch_kernels))


def triton_engine() -> Engine:
    return NATIVE._replace(tensor=partial(sparse_tensor, kernels=_triton_kernels()))
