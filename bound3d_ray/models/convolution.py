"""Sparse convolution with its gradients, on any device and in any precision."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import pad

from bound3d_ray.models import cpu_convolution
from bound3d_ray.models.maps import KernelMap, Neighbours

_GATHERED_VALUES = {"cpu": 1 << 20, "cuda": 1 << 27}  # at once: a cache's worth, or a busy GPU's


def sparse_convolution(feat: Tensor, weights: Tensor, kernel_map: KernelMap) -> Tensor:
    """out[p] = sum over k of feat[table[k, p]] @ weights[k], for weights (K, C_in, C_out)."""
    if torch.is_autocast_enabled(feat.device.type):
        precision = torch.get_autocast_dtype(feat.device.type)
        feat, weights = feat.to(precision), weights.to(precision)
    return _Convolution.apply(feat, weights, kernel_map)  # type: ignore[no-untyped-call]


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, feat: Tensor, weights: Tensor, kernel_map: KernelMap) -> Tensor:
        context.save_for_backward(feat, weights)
        context.kernel_map = kernel_map
        return _convolve(feat, weights, kernel_map.forward, mirrored=False)

    @staticmethod
    @once_differentiable
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (feat, weights), (forward, backward, mirrored) = context.saved_tensors, context.kernel_map
        of_feat, of_weights, _ = context.needs_input_grad
        grad = grad.contiguous()
        return (
            _convolve(grad, weights.mT, backward, mirrored) if of_feat else None,
            _weight_gradient(feat, grad, forward) if of_weights else None,
            None,
        )


def _has_cpu_kernel(feat: Tensor) -> bool:
    return feat.is_cpu and feat.dtype == torch.float32


def _convolve(feat: Tensor, weights: Tensor, neighbours: Neighbours, mirrored: bool) -> Tensor:
    if _has_cpu_kernel(feat):
        rows = neighbours.table.shape[1]
        return cpu_convolution.convolve(feat, weights, neighbours.pairs, rows, mirrored)
    stacked = (weights.flip(0) if mirrored else weights).flatten(0, 1)
    return torch.cat([around @ stacked for _, around in _gathered(feat, neighbours.table)])


def _weight_gradient(feat: Tensor, grad: Tensor, neighbours: Neighbours) -> Tensor:
    if _has_cpu_kernel(feat):
        return cpu_convolution.weight_gradient(feat, grad, neighbours.pairs)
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
