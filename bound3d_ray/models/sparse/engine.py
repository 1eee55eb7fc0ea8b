"""What a MinkUNet needs from a sparse-convolution engine."""

from collections.abc import Callable
from typing import Any, NamedTuple

from torch import Tensor, nn

Sparse = Any  # an engine's own tensor: `+` adds two, and `.F` is the (N, C) features


class Engine(NamedTuple):
    convolution: Callable[[int, int, int], nn.Module]  # channels in, channels out, odd size
    down: Callable[[int, int], nn.Module]  # size 2, stride 2
    up: Callable[[int, int], nn.Module]  # the same, transposed
    batch_norm: Callable[[int], nn.Module]
    relu: Callable[[Sparse], Sparse]
    concatenate: Callable[[Sparse, Sparse], Sparse]
    # From features and cells; also gives the function that restores the input's order of rows.
    tensor: Callable[[Tensor, Tensor], tuple[Sparse, Callable[[Tensor], Tensor]]]
