"""Whether this process's card works. PyTorch also lists cards that it has no kernels for."""

import logging
from functools import cache

import torch

_OLDEST_FOR_TRITON = 8, 0


@cache
def why_unusable(device: str = "cuda") -> str | None:
    if device == "cuda" and not torch.cuda.is_available():
        return f"PyTorch {torch.__version__} sees no GPU"
    try:
        ones = torch.ones((8, 8), device=device)
        (ones @ ones).sum().item()
    except RuntimeError as error:
        return f"PyTorch {torch.__version__} cannot compute on it: {_first_line(error)}"
    return None


@cache
def runs_triton() -> bool:
    """Triton also needs a C compiler, for the code that launches its kernels."""
    if why_unusable() or torch.cuda.get_device_capability() < _OLDEST_FOR_TRITON:
        return False
    try:
        from bound3d_ray.method.backends.gpu.dijkstra import both_ways
        from bound3d_ray.method.backends.gpu.triton_kernels import sweep

        zeros = torch.zeros((1, 1), dtype=torch.int32, device="cuda")
        sweep(both_ways(zeros[0], zeros[0], zeros[0], 1), zeros)
    except Exception as error:  # its compilers raise many types
        slower = "Using PyTorch's slower operations, since Triton does not run: %s"
        logging.getLogger(__name__).warning(slower, _first_line(error))
        return False
    return True


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
