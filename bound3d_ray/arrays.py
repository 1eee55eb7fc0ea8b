"""Array types, and the decorator that compiles hot loops."""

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


def kernel(function: Function) -> Function:
    """Compiles for one thread and strict floating point, so results never depend on the worker."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
