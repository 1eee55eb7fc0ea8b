"""Small layers that the backbones share."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class Norm(nn.BatchNorm1d):
    def forward(self, x: Tensor) -> Tensor:
        if x.numel() > self.num_features:
            return super().forward(x)
        # A small object can shrink to one point, which has no statistics of its own.
        stored = self.running_mean, self.running_var, self.weight, self.bias
        return nn.functional.batch_norm(x, *stored)


def dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), Norm(outputs), nn.ReLU(True))


def closing(width: int) -> nn.Sequential:
    """What ends a residual branch that has gathered its neighbours."""
    linear = nn.Linear(width, width, bias=False)
    return nn.Sequential(Norm(width), nn.ReLU(True), linear, Norm(width))


def perceptron(*widths: int) -> nn.Sequential:
    """It has no batch statistics, so it can run on any part of its rows, or on none."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(widths):
        linear = nn.Linear(inputs, outputs)
        nn.init.kaiming_normal_(linear.weight)
        layers.extend([linear, nn.ReLU(True)])
    return layers


def gather(values: Tensor, rows: Tensor) -> Tensor:
    """`values[rows]`, whose gradient is quicker on a CPU and the same on every run."""
    taken = for_summing(values).index_select(0, rows.flatten())
    return taken.to(values.dtype).unflatten(0, rows.shape)


def for_summing(values: Tensor) -> Tensor:
    """In float32 at least, if gradients will add up in it: bfloat16 stops growing at 256 terms."""
    if not values.requires_grad:
        return values
    return values.to(torch.promote_types(values.dtype, torch.float32))
