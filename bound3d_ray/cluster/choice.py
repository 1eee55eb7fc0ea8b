"""Whether a job runs in this process or on Ray. It imports Ray only to use it."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

from bound3d_ray.cluster.executor import Executor
from bound3d_ray.cluster.local import LocalExecutor
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.config.loading import Config
from bound3d_ray.store.files import is_remote

_SECONDS_TO_REPAY_RAY, _SECONDS_TO_GUARD = 15.0, 120.0  # of one core's work
_MOST_THREADS = 4  # more would mostly wait for the interpreter


@contextmanager
def open_executor(
    config: Config,
    seconds: Iterable[float],
    observer: Observer = SILENT,
    *,
    paths: Iterable[str] = (),
) -> Iterator[Executor]:
    """`seconds` are the scenes' costs. A cluster that may not see the `paths` is left alone."""
    settings = config.cluster
    if _wants_ray(config, seconds):
        from bound3d_ray.cluster.on_ray import RayExecutor
        from bound3d_ray.cluster.session import ray_session

        with ray_session(settings):
            executor = RayExecutor(settings, observer)
            insists = settings.executor == "ray"
            if insists or all(map(is_remote, paths)) or executor.cluster.sees_local_files():
                yield executor
                return
    cpus = settings.cpus or os.cpu_count() or 1
    with closing(LocalExecutor(cpus, min(_MOST_THREADS, cpus), observer)) as local:
        yield local


@contextmanager
def one_session(config: Config) -> Iterator[None]:
    """For several steps, so that they join a cluster once. Without one, each decides for itself."""
    if not _wants_ray(config, ()):
        yield
        return
    from bound3d_ray.cluster.session import ray_session

    with ray_session(config.cluster):
        yield


def _wants_ray(config: Config, seconds: Iterable[float]) -> bool:
    if config.cluster.executor != "auto":
        return config.cluster.executor == "ray"
    has_session = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    if has_session or config.cluster.address or os.environ.get("RAY_ADDRESS"):
        return True
    return _repays_ray(config.cluster.cpus, seconds) or config.workers.device == "cuda"


def _repays_ray(cpus: int | None, seconds: Iterable[float]) -> bool:
    """Where threads can use every CPU, Ray is no faster, but guards long jobs and large scans."""
    is_small_machine = (cpus or os.cpu_count() or 1) <= _MOST_THREADS
    limit, total, largest = (
        _SECONDS_TO_GUARD if is_small_machine else _SECONDS_TO_REPAY_RAY,
        0.0,
        0.0,
    )
    for earlier, cost in enumerate(seconds):
        total, largest = total + cost, max(largest, cost)
        # A lone scene has nothing to share out.
        if earlier and (total > limit or largest > _SECONDS_TO_REPAY_RAY):
            return True
    return False
