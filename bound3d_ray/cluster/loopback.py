"""A PyTorch process group for one machine.

PyTorch's usual meeting point is a server that listens on every interface and asks for no token.
"""

import os
import socket
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import uuid4

import ray
from ray.train.torch import TorchConfig
from torch import distributed


@dataclass
class LoopbackConfig(TorchConfig):
    folder: str = ""  # where the workers meet

    @property
    def backend_cls(self) -> Any:
        return _LoopbackBackend


class _LoopbackBackend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        file, size = f"{backend_config.folder}/{uuid4().hex}", len(worker_group)
        arguments = backend_config.backend, backend_config.timeout_s, file, size
        ray.get([worker_group.execute_single_async(n, _join, *arguments, n) for n in range(size)])


def _join(backend: str, timeout: float, file: str, size: int, rank: int) -> None:
    loopback = socket.if_indextoname(1)
    os.environ |= {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
    store = distributed.FileStore(file, size)  # type: ignore[attr-defined]
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=size, timeout=timedelta(seconds=timeout)
    )
