"""Shares the reading of very many small objects among the cluster's CPUs."""

import math
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

from bound3d_ray.cluster.choice import open_executor
from bound3d_ray.cluster.costs import SMALL_TASK_BYTES
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import Failure, InputError
from bound3d_ray.store.files import ReadMany, concurrently, is_remote

FROM_ITEMS = 20_000  # the driver reads fewer in less time than a node takes to start
_PART = 1000


def reader_for(config: Config) -> ReadMany:
    return partial(_read_many, config)


def _read_many(
    config: Config, read: Callable[[Any], Any], items: list[Any], near: str, requests: int = 1
) -> list[Any]:
    if len(items) * requests < FROM_ITEMS or not is_remote(near):
        return concurrently(read, items, near)
    part = max(_PART // requests, 1)
    starts = range(0, len(items), part)
    calls = (SceneCall(str(at), SMALL_TASK_BYTES, (items[at : at + part], near)) for at in starts)
    with open_executor(config, [math.inf] * len(starts)) as executor:
        step = partial(concurrently, read)
        parts = dict(for_each_scene(executor, "Reading", step, calls, len(starts)))
    if failures := [got for got in parts.values() if isinstance(got, Failure)]:
        raise InputError(failures[0].cause)
    return list(chain.from_iterable(parts[str(at)] for at in starts))
