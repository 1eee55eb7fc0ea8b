"""Joins a Ray cluster, or starts a private one that talks to nothing but this machine."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from unittest import mock

import ray
from ray._private import node, ray_constants, services

from bound3d_ray.config import ClusterSettings
from bound3d_ray.errors import UsageError

_EMBEDDED_ENVIRONMENT = {
    ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0",  # loopback, and no address probe via 8.8.8.8
    "RAY_USAGE_STATS_ENABLED": "0",
    # A worker keeps its arrays' memory from one scene to the next, rather than fault it in again.
    "MALLOC_TRIM_THRESHOLD_": str(1 << 28),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
}


@contextmanager
def ray_session(settings: ClusterSettings) -> Iterator[None]:
    if ray.is_initialized():
        yield
        return
    os.environ.setdefault("RAY_COLOR_PREFIX", "0")  # Ray's own lines go to job logs too
    if address := settings.address or os.environ.get("RAY_ADDRESS"):
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise UsageError(f"cannot join the Ray cluster at {address}: {error}") from error
    else:
        _start_embedded(settings.cpus)
    try:
        yield
    finally:
        ray.shutdown()


def reenter_working_directory() -> None:
    """A second node on a job's machine replaces the uploaded folder soon after the job joins."""
    try:
        os.getcwd()
    except FileNotFoundError:
        with suppress(FileNotFoundError):
            os.chdir(os.environ.get("PWD", ""))


def _start_embedded(cpus: int | None) -> None:
    # Even with the dashboard and usage reports off, Ray's API server asks the clouds' metadata
    # addresses where it runs. No option stops it, and tasks and actors do not need that server.
    with (
        mock.patch.dict(os.environ, _EMBEDDED_ENVIRONMENT),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.object(services, "start_api_server", return_value=("", None)),
        # One machine cannot grow and its logs are not relayed, so these would only slow the start.
        mock.patch.object(node.Node, "start_monitor"),
        mock.patch.object(node.Node, "start_log_monitor"),
    ):
        ray.init(
            "local",
            num_cpus=cpus,
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            # Without a dashboard, nobody reads these.
            _system_config={
                "task_events_report_interval_ms": 0,
                "enable_metrics_collection": False,
            },
        )
