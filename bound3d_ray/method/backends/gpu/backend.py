"""The backend whose arrays are tensors."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from bound3d_ray.method.backends.backend import Backend
from bound3d_ray.method.backends.gpu import dijkstra, march, neighbours, normals, rays, seeds
from bound3d_ray.method.geometry.graph import CLOSE_NEIGHBOURS


def tensor_backend(device: str, triton: bool = True) -> Backend:
    """For one scene: it holds on to all that it has sent, so that nothing is sent twice."""
    twins = _Twins(torch.device(device))
    follow, sweep = march.march, dijkstra.sweep
    if triton:
        from bound3d_ray.method.backends.gpu import triton_kernels

        follow, sweep = triton_kernels.march, triton_kernels.sweep
    return Backend(
        suffix=" on a GPU",
        put=twins.put,
        get=twins.get,
        nearest_neighbours=twins.for_arrays(neighbours.nearest_neighbours),
        find_normals=twins.for_arrays(normals.find_normals),
        distance_to_marked=twins.for_arrays(neighbours.distance_to_marked),
        rays=partial(rays.RayCaster, march=follow),
        routes=dijkstra.both_ways,
        dijkstra=partial(dijkstra.dijkstra, sweep=sweep),
        dissent=_dissent,
        spaced_apart=seeds.spaced_apart,
    )


def _dissent(label: Any, neighbours: Any) -> Any:
    others = label[neighbours[:, :CLOSE_NEIGHBOURS]] != label[:, None]
    return others.double().mean(1).float()


class _Twins:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._known: dict[int, tuple[NDArray[Any], Tensor]] = {}  # an array kept keeps its id

    def put(self, array: NDArray[Any]) -> Tensor:
        if id(array) not in self._known:
            self._known[id(array)] = array, torch.from_numpy(array).to(self._device)
        return self._known[id(array)][1]

    def get(self, tensor: Tensor) -> NDArray[Any]:
        array = tensor.cpu().numpy()
        self._known[id(array)] = array, tensor
        return array

    def for_arrays(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            found = function(*(self.put(a) if isinstance(a, np.ndarray) else a for a in arguments))
            return tuple(map(self.get, found)) if isinstance(found, tuple) else self.get(found)

        return call
