"""The sum of neighbours' values, with one weight for each group of channels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from bound3d_ray.arrays import Floats, Ints, index, kernel
from bound3d_ray.models import point_sets
from bound3d_ray.models.layers import gather

GROUP_WIDTH = 8  # channels, at every published size


def grouped_sum(values: Tensor, weight: Tensor, rows: Tensor) -> Tensor:
    """out[n, g] = sum over k of weight[g, n, k] * values[rows[n, k], g], for values (N, G, 8)."""
    if point_sets.is_compiled_for(values):
        return _WithoutGathering.apply(values.contiguous(), weight.contiguous(), rows)  # type: ignore[no-untyped-call]
    return (gather(values, rows) * weight.permute(1, 2, 0)[..., None]).sum(1)


class _WithoutGathering(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *given: Tensor) -> Tensor:
        context.save_for_backward(*given)
        return torch.from_numpy(_sum(*(tensor.detach().numpy() for tensor in given)))

    @staticmethod
    @once_differentiable
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        arrays = (tensor.detach().numpy() for tensor in (*context.saved_tensors, grad.contiguous()))
        return *map(torch.from_numpy, _gradients(*arrays)), None


@kernel
def _sum(values: Floats, weight: Floats, rows: Ints) -> Floats:
    out = np.zeros_like(values)
    for n in range(len(rows)):
        for k in range(rows.shape[1]):
            j = index(rows[n, k])
            for g in range(len(weight)):
                share = weight[g, n, k]
                for c in range(GROUP_WIDTH):
                    out[n, g, c] += share * values[j, g, c]
    return out


@kernel
def _gradients(values: Floats, weight: Floats, rows: Ints, grad: Floats) -> tuple[Floats, Floats]:
    of_values, of_weight = np.zeros_like(values), np.empty_like(weight)
    for n in range(len(rows)):
        for k in range(rows.shape[1]):
            j = index(rows[n, k])
            for g in range(len(weight)):
                share, total = weight[g, n, k], np.float32(0)
                for c in range(GROUP_WIDTH):
                    total += grad[n, g, c] * values[j, g, c]
                    of_values[j, g, c] += share * grad[n, g, c]
                of_weight[g, n, k] = total
    return of_values, of_weight
