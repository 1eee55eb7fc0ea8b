"""All of Ray's private names that are used. A release without one loses only what that one does."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pkgutil import resolve_name
from typing import Any
from unittest import mock

import ray

from bound3d_ray.errors import UsageError

HEAD_NODE = "node:__internal_head__"  # a resource

_MISSING = AttributeError, ImportError
_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback, and no address probe via 8.8.8.8
    "RAY_USAGE_STATS_ENABLED": "0",
}


@contextmanager
def off_the_network() -> Iterator[None]:
    """For the start of an embedded Ray.

    Even with the dashboard and usage reports off, Ray's API server asks the clouds' metadata
    addresses where it runs. No option stops it, and tasks and actors do not need that server.
    """
    with ExitStack() as patches:
        patch = patches.enter_context
        patch(mock.patch.dict(os.environ, _ENVIRONMENT))
        try:
            patch(mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            patch(mock.patch("ray._private.services.start_api_server", return_value=("", None)))
        except _MISSING as error:
            raise UsageError(
                f"Ray {ray.__version__} cannot be kept off the network, so none is started; join a "
                "cluster with RAY_ADDRESS, or set cluster.executor=local"
            ) from error
        # One machine cannot grow and its logs are not relayed, so these would only slow the start.
        for starter in ("start_monitor", "start_log_monitor"):
            with suppress(*_MISSING):
                patch(mock.patch(f"ray._private.node.Node.{starter}"))
        yield


@contextmanager
def unconfined_trials() -> Iterator[None]:
    """In Tune's placement groups, all that a trial starts is held to the trial's resources."""
    manager = "ray.tune.execution.tune_controller.PlacementGroupResourceManager"
    with ExitStack() as patches:
        try:
            fixed = resolve_name("ray.air.execution:FixedResourceManager")
            patches.enter_context(mock.patch(manager, fixed))
        except _MISSING as error:
            raise UsageError(f"`tune` does not work with Ray {ray.__version__}") from error
        yield


@contextmanager
def without_blind_cleaner() -> Iterator[None]:
    """Ray Train's cleaner asks the API server. Without one, each training waits 12 s for it."""
    cleaner = "ray.train.v2.api.data_parallel_trainer.PlacementGroupCleanerCallback"
    with ExitStack() as patches:
        with suppress(*_MISSING):
            stored = resolve_name("ray.experimental.internal_kv:_internal_kv_get")
            if not stored(b"dashboard", namespace=b"dashboard"):
                idle = resolve_name("ray.train.v2._internal.execution.callback:ControllerCallback")
                patches.enter_context(mock.patch(cleaner, idle))
        yield


def raised_by_worker(error: Exception) -> Exception:
    """Ray Train 2.53 passes a worker's error on in a wrapper that holds its traceback."""
    return getattr(error, "_base_exc", error)


def is_startup_timeout(error: object) -> bool:
    return type(error).__name__ == "WorkerGroupStartupTimeoutError"


def kuberay_autoscaling_config(namespace: str, name: str) -> dict[str, Any]:
    """Raises OSError where it cannot be known."""
    module = "ray.autoscaler._private.kuberay"
    try:
        client = resolve_name(f"{module}.node_provider:KubernetesHttpApiClient")
        derive = resolve_name(f"{module}.autoscaling_config:_derive_autoscaling_config_from_ray_cr")
    except _MISSING as error:
        raise OSError(f"Ray {ray.__version__} does not tell what KubeRay may start") from error
    cluster = client(namespace).get(f"rayclusters/{name}")
    return derive(cluster) if cluster["spec"].get("enableInTreeAutoscaling") else {}
