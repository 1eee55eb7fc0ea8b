"""Three-vectors along a tensor's last axis.

Sums run in the CPU's order. Region merging amplifies a last bit, so the two must agree exactly.
"""

from torch import Tensor

# Entries of a batch's widest tensor: enough to fill a card, and under 2 GB with its temporaries.
BATCH_ENTRIES = 1 << 24


def dot(a: Tensor, b: Tensor) -> Tensor:
    x, y, z = (a * b).unbind(-1)
    return x + y + z


def root(squared: Tensor) -> Tensor:
    """Rounded correctly, which PyTorch's float32 square root is not on every device."""
    return squared.double().sqrt().to(squared.dtype)


def unit(a: Tensor) -> Tensor:
    return a / (root(dot(a, a)) + 1e-12)[..., None]
