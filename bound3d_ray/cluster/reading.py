"""Shares the reading of very many small objects among the cluster's CPUs."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

from bound3d_ray.config.loading import ClusterSettings
from bound3d_ray.store import files, outages

FROM_ITEMS = 20_000  # the driver reads fewer in less time than a node takes to start
_PART = 1000


def reader_for(settings: ClusterSettings) -> files.ReadMany:
    return partial(_read_many, settings)


def _read_many(
    settings: ClusterSettings, read: Callable[[Any], Any], items: list[Any], near: str
) -> list[Any]:
    if len(items) < FROM_ITEMS or not files.is_remote(near):
        return files.concurrently(read, items, near)
    import ray  # a rerun with nothing to do is spared these

    from bound3d_ray.cluster.resources import SMALL_TASK_BYTES, Cluster
    from bound3d_ray.cluster.scheduler import Flow
    from bound3d_ray.cluster.session import ray_session

    with ray_session(settings):
        cluster, task = Cluster(settings), ray.remote(max_retries=20)(read_part)

        def part(at: int) -> Flow[tuple[int, list[Any]]]:
            [own] = yield [cluster.task(task, SMALL_TASK_BYTES, read, items[at : at + _PART], near)]
            try:
                return at, ray.get(own)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None

        parts = dict(cluster.run(map(part, range(0, len(items), _PART)), len(items)))
    return list(chain.from_iterable(parts[at] for at in sorted(parts)))


def read_part(read: Callable[[Any], Any], items: list[Any], near: str) -> list[Any]:
    outages.storage_exists.set()
    return files.concurrently(read, items, near)
