"""What a process does around a step."""

import copy
import ctypes
import platform
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

from bound3d_ray.errors import Failure, InputError, RunStoppedError, redacted
from bound3d_ray.store import outages

Result = TypeVar("Result")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def attempt(step: Callable[..., Result], *arguments: object) -> Result | Failure:
    """A scene's error is its outcome, so that the others go on."""
    try:
        return step(*arguments)
    except RunStoppedError:
        raise
    except InputError as error:
        return Failure(str(error))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}:{place.lineno}"
        return Failure(redacted(f"{type(error).__name__} in {where}: {error}"))


@cache
def become_worker() -> None:
    import cv2

    cv2.setNumThreads(1)  # a task has one CPU
    outages.storage_exists.set()
    keep_freed_memory()


def keep_freed_memory() -> None:
    """One scene's arrays then serve the next, rather than be faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_TRIM_THRESHOLD, 1 << 27)
        mallopt(_M_MMAP_THRESHOLD, 1 << 23)


def writable(value: Result) -> Result:
    """Ray hands arrays over read-only, and Numba would compile each kernel again for those."""
    return copy.deepcopy(value)
