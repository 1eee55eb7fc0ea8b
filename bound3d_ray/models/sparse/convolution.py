"""Sparse convolution with its gradients, on any device and in any precision."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from bound3d_ray.models.sparse import cpu_convolution
from bound3d_ray.models.sparse.maps import KernelMap, Neighbours

_GATHERED_VALUES = {"cpu": 1 << 20, "cuda": 1 << 27}  # at once: a cache's worth, or a busy GPU's


class Kernels(NamedTuple):
    convolve: Callable[[Tensor, Tensor, Neighbours, bool], Tensor]  # features, weights, mirrored
    weight_gradient: Callable[[Tensor, Tensor, Neighbours], Tensor]  # features, their gradient


KernelChoice = Callable[[Tensor], Kernels]  # by the features' device and type


def pytorch_kernels(feat: Tensor) -> Kernels:
    if feat.is_cpu and feat.dtype == torch.float32:
        return Kernels(_convolve_pairs, _weight_gradient_of_pairs)
    return Kernels(_convolve, _weight_gradient)


def sparse_convolution(
    feat: Tensor, weights: Tensor, kernel_map: KernelMap, kernels: KernelChoice = pytorch_kernels
) -> Tensor:
    """out[p] = sum over k of feat[table[k, p]] @ weights[k], for weights (K, C_in, C_out)."""
    if torch.is_autocast_enabled(feat.device.type):
        precision = torch.get_autocast_dtype(feat.device.type)
        feat, weights = feat.to(precision), weights.to(precision)
    return _Convolution.apply(feat, weights, kernel_map, kernels(feat))  # type: ignore[no-untyped-call]


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, feat: Tensor, weights: Tensor, kernel_map: KernelMap, kernels: Kernels
    ) -> Tensor:
        context.save_for_backward(feat, weights)
        context.kernel_map, context.kernels = kernel_map, kernels
        return kernels.convolve(feat, weights, kernel_map.forward, False)

    @staticmethod
    @once_differentiable
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        (feat, weights), (forward, backward, mirrored) = context.saved_tensors, context.kernel_map
        of_feat, of_weights, *_ = context.needs_input_grad
        grad = grad.contiguous()
        return (
            context.kernels.convolve(grad, weights.mT, backward, mirrored) if of_feat else None,
            context.kernels.weight_gradient(feat, grad, forward) if of_weights else None,
            None,
            None,
        )


def _convolve_pairs(
    feat: Tensor, weights: Tensor, neighbours: Neighbours, mirrored: bool
) -> Tensor:
    rows = neighbours.table.shape[1]
    return cpu_convolution.convolve(feat, weights, neighbours.pairs, rows, mirrored)


def _weight_gradient_of_pairs(feat: Tensor, grad: Tensor, neighbours: Neighbours) -> Tensor:
    return cpu_convolution.weight_gradient(feat, grad, neighbours.pairs)


def _convolve(feat: Tensor, weights: Tensor, neighbours: Neighbours, mirrored: bool) -> Tensor:
    stacked = (weights.flip(0) if mirrored else weights).flatten(0, 1)
    return torch.cat([around @ stacked for _, around in _gathered(feat, neighbours.table)])


def _weight_gradient(feat: Tensor, grad: Tensor, neighbours: Neighbours) -> Tensor:
    shape = len(neighbours.table), feat.shape[1], grad.shape[1]
    total = feat.new_zeros(shape, dtype=torch.promote_types(feat.dtype, torch.float32))
    for rows, around in _gathered(feat, neighbours.table):
        total += (around.T @ grad[rows]).view(shape)
    return total


def _gathered(feat: Tensor, table: Tensor) -> Iterator[tuple[slice, Tensor]]:
    """Runs of output rows, each row with all its inputs side by side and zeros for the absent."""
    padded, width = pad(feat, (0, 0, 1, 0)), len(table) * feat.shape[1]
    step = max(_GATHERED_VALUES[feat.device.type] // width, 256)
    for first in range(0, table.shape[1], step):
        rows = slice(first, first + step)
        yield rows, padded.index_select(0, table[:, rows].T.flatten() + 1).view(-1, width)
