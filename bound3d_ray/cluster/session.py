"""Joins a Ray cluster, or starts a private one that talks to nothing but this machine."""

import importlib
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bound3d_ray.cluster.ray_private import off_the_network
from bound3d_ray.config.execution import ClusterSettings
from bound3d_ray.errors import RunStoppedError, UsageError


@contextmanager
def ray_session(settings: ClusterSettings) -> Iterator[None]:
    if ray.is_initialized():
        yield
        return
    os.environ.setdefault("RAY_COLOR_PREFIX", "0")  # Ray's own lines go to job logs too
    if address := settings.address or os.environ.get("RAY_ADDRESS"):
        folder = os.getcwd()
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        except (ConnectionError, ValueError) as error:
            raise UsageError(f"cannot join the Ray cluster at {address}: {error}") from error
        _await_neighbours(folder)
    else:
        try:
            _start_embedded(settings.cpus)
        except UsageError:
            raise
        except Exception as error:  # Ray raises many types, and its bare `Exception`
            ray.shutdown()
            raise RunStoppedError(f"Ray did not start: {' '.join(str(error).split())}") from error
    try:
        yield
    finally:
        ray.shutdown()


def _await_neighbours(folder: str) -> None:
    """A second node on a job's machine deletes and unpacks again the folder that the job runs in.

    It does so as the job joins, and nothing can be imported meanwhile.
    """
    context = ray.get_runtime_context()
    hosts = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes() if node["Alive"]}
    driver_host = hosts.pop(context.get_node_id(), None)
    nothing = ray.remote(num_cpus=0)(lambda: None)
    tasks = [
        nothing.options(scheduling_strategy=NodeAffinitySchedulingStrategy(other, False)).remote()
        for other, host in hosts.items()
        if host == driver_host and context.runtime_env.get("working_dir")
    ]
    if tasks:
        ray.wait(tasks, num_returns=len(tasks))
        os.chdir(folder)
        importlib.invalidate_caches()


def _start_embedded(cpus: int | None) -> None:
    if not ("RAY_AUTH_TOKEN_PATH" in os.environ or Path("~/.ray/auth_token").expanduser().exists()):
        # Or Ray writes one to the home folder, and says so on the terminal.
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())
    with off_the_network():
        ray.init(
            "local",
            num_cpus=cpus,
            include_dashboard=False,
            logging_level=logging.CRITICAL,  # it logs the tracebacks of tries that it repeats
            log_to_driver=False,
            # Without a dashboard, nobody reads these.
            _system_config={
                "task_events_report_interval_ms": 0,
                "enable_metrics_collection": False,
            },
        )
