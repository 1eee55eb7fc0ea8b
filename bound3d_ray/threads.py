"""Shares one scene's work among threads. The results never depend on how many there are."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

MOST_THREADS = 8  # more would mostly wait for the parts that one thread does
LEAST_ROWS = 20_000  # that repay a thread
_threads = ContextVar("threads", default=1)


def spare_threads(cpus: int | None) -> int:
    """For work that has this machine to itself."""
    return min(cpus or os.cpu_count() or 1, MOST_THREADS)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    token = _threads.set(count)
    try:
        yield
    finally:
        _threads.reset(token)


def together(*calls: Callable[[], Any]) -> list[Any]:
    """The results of calls that do not depend on each other."""
    if min(_threads.get(), len(calls)) < 2:
        return [call() for call in calls]
    with ThreadPoolExecutor(_threads.get()) as pool:
        return [task.result() for task in [pool.submit(copy_context().run, c) for c in calls]]


def spans(count: int, weight: float = 1) -> list[tuple[int, int]]:
    """The first and the end of each thread's items, one of which costs as much as `weight` rows."""
    parts = max(min(_threads.get(), int(count * weight / LEAST_ROWS), count), 1)
    return list(pairwise(count * part // parts for part in range(parts + 1)))


def in_spans(
    work: Callable[..., Result], count: int, *arguments: Any, weight: float = 1
) -> list[Result]:
    """`work(*arguments, first, end)` for each thread's items."""
    return together(*(partial(work, *arguments, *span) for span in spans(count, weight)))


def by_rows(work: Callable[..., Result], count: int, *arguments: Any, weight: float = 1) -> Result:
    """As `in_spans`, where `work` returns its rows of an array, or of a tuple of arrays."""
    return joined(in_spans(work, count, *arguments, weight=weight))


def joined(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if not isinstance(parts[0], tuple):
        return np.concatenate(parts)
    return getattr(parts[0], "_make", tuple)(map(np.concatenate, zip(*parts, strict=True)))
