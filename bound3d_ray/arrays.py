"""Array types, what arrays and tensors share, and the decorator that compiles hot loops."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

Function = TypeVar("Function", bound=Callable[..., Any])


def library(array: Any) -> Any:
    """NumPy, or PyTorch for a tensor. Propagation takes either where its types name arrays."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def as_type(array: Any, name: str) -> Any:
    xp = library(array)
    return xp.asarray(array, dtype=getattr(xp, name), device=array.device)


def copied(array: Any) -> Any:
    return library(array).asarray(array, copy=True, device=array.device)


def precise(array: Any) -> Any:
    """Libraries round powers differently. In float64 that is gone once the result is float32."""
    return as_type(array, "float64")


def filled(like: Any, value: float, name: str, *more: int) -> Any:
    """An array on the device of `like`, as long as it and with `more` axes."""
    xp = library(like)
    return xp.full((len(like), *more), value, dtype=getattr(xp, name), device=like.device)


def kernel(function: Function) -> Function:
    """Compiles for one thread and strict floating point, so results never depend on the worker."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A kernel's helper that allocates nothing: calling it counts no references to its arrays."""
    options = {"cache": True, "error_model": "numpy", "forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(**options)(function))


@inlined
def index(value: Any) -> int:
    """An int32 known not to be negative, which spares indexing its check for that."""
    return np.int64(np.uint32(value))  # type: ignore[return-value]
