"""Shares one scene's work among threads. The results never depend on how many there are."""

import os
from collections.abc import Callable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")

MOST_THREADS = 8  # more would mostly wait for the parts that one thread does
LEAST_ROWS = 20_000  # that repay a thread
_BLOCK = 1 << 15  # rows
_crew = ContextVar[tuple[int, ThreadPoolExecutor | None]]("crew", default=(1, None))


def spare_threads(cpus: int | None) -> int:
    """For work that has this machine to itself."""
    return min(cpus or os.cpu_count() or 1, MOST_THREADS)


@contextmanager
def using_threads(count: int) -> Iterator[None]:
    """The helpers last throughout, since a new thread is slow to move to a CPU of its own."""
    with ThreadPoolExecutor(count - 1) if count > 1 else nullcontext() as helpers:
        token = _crew.set((count, helpers))
        try:
            yield
        finally:
            _crew.reset(token)


def together(*calls: Callable[[], Any]) -> list[Any]:
    """The results of calls that do not depend on each other. They may use `together` in turn."""
    if not (helpers := _crew.get()[1]) or len(calls) < 2:
        return [call() for call in calls]
    # Helpers work from the end, and this thread takes whatever none of them has begun.
    tasks = [helpers.submit(copy_context().run, call) for call in calls[:0:-1]][::-1]
    done = {0: calls[0]()}
    done |= {n: calls[n]() for n, task in enumerate(tasks, 1) if task.cancel()}
    return [done[n] if n in done else tasks[n - 1].result() for n in range(len(calls))]


def spans(count: int, weight: float = 1) -> list[tuple[int, int]]:
    """The first and the end of each thread's items, one of which costs as much as `weight` rows."""
    parts = max(min(_crew.get()[0], int(count * weight / LEAST_ROWS), count), 1)
    return list(pairwise(count * part // parts for part in range(parts + 1)))


def in_spans(
    work: Callable[..., Result], count: int, *arguments: Any, weight: float = 1
) -> list[Result]:
    """`work(*arguments, first, end)` for each thread's items."""
    return together(*(partial(work, *arguments, *span) for span in spans(count, weight)))


def by_rows(work: Callable[..., Result], count: int, *arguments: Any, weight: float = 1) -> Result:
    """As `in_spans`, where `work` returns its rows of an array, or of a tuple of arrays."""
    return joined(in_spans(work, count, *arguments, weight=weight))


def by_blocks(work: Callable[[slice], Result], rows: Sized) -> Result:
    """As `by_rows`, for array code: a block's intermediates stay in the cache. A tensor is one."""
    if not isinstance(rows, np.ndarray):
        return work(slice(None))
    blocks = (slice(first, first + _BLOCK) for first in range(0, max(len(rows), 1), _BLOCK))
    return joined(together(*(partial(work, block) for block in blocks)))


def joined(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if not isinstance(parts[0], tuple):
        return np.concatenate(parts)
    return getattr(parts[0], "_make", tuple)(map(np.concatenate, zip(*parts, strict=True)))
