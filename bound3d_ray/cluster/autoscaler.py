"""The nodes that the cluster's autoscaler may start. Ray has no call that tells."""

import logging
import os
from pathlib import Path
from typing import Any

import ray
import yaml

from bound3d_ray.cluster.ray_private import HEAD_NODE, kuberay_autoscaling_config

Node = dict[str, float]  # its resources

_MOST_OF_A_KIND = 4096  # KubeRay writes "no limit" as two billion
_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def startable_nodes() -> list[Node]:
    """All workers of the cluster at its largest. There are none without an autoscaler."""
    context = ray.get_runtime_context()
    head = next(
        (n["NodeID"] for n in ray.nodes() if n["Alive"] and HEAD_NODE in n["Resources"]), None
    )
    port = str(context.gcs_address).rpartition(":")[2]
    if head in (None, context.get_node_id()):
        return workers_of(_autoscaling_config(port))
    on_head = ray.remote(num_cpus=0, resources={HEAD_NODE: 0.001})(_autoscaling_config)
    return workers_of(ray.get(on_head.remote(port)))


def workers_of(config: dict[str, Any]) -> list[Node]:
    most = min(config.get("max_workers", _MOST_OF_A_KIND), _MOST_OF_A_KIND)
    return [
        kind.get("resources", {})
        for name, kind in config.get("available_node_types", {}).items()
        if name != config.get("head_node_type")
        for _ in range(min(kind.get("max_workers", most), most))
    ]


def _autoscaling_config(port: str) -> dict[str, Any]:
    """The file that the head's autoscaler was started with, or KubeRay's equivalent."""
    import psutil  # type: ignore[import-untyped]  # Ray brings it

    if "KUBERNETES_SERVICE_HOST" in os.environ and "RAY_CLUSTER_NAME" in os.environ:
        return _from_kubernetes(os.environ["RAY_CLUSTER_NAME"])
    for process in psutil.process_iter(["cmdline"]):
        options = dict(word.partition("=")[::2] for word in process.info["cmdline"] or ())
        ours = options.get("--gcs-address", "").endswith(f":{port}")
        if ours and (file := options.get("--autoscaling-config")):
            return yaml.safe_load(Path(process.cwd(), os.path.expanduser(file)).read_bytes())
    return {}


def _from_kubernetes(name: str) -> dict[str, Any]:
    try:
        return kuberay_autoscaling_config(_NAMESPACE_FILE.read_text(), name)
    except OSError as error:  # the head may read it only where it autoscales
        logging.getLogger(__name__).warning("Taking the cluster's size as fixed: %s", error)
        return {}
