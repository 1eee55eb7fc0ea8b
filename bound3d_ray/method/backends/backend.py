"""The method's hot loops, as Numba has them. gpu/backend.py has their twins for tensors.

The code between these loops is written once, in what NumPy and PyTorch have in common.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.method.backends.claims import Claims, Sources
from bound3d_ray.method.backends.cpu.dijkstra import both_ways, dijkstra
from bound3d_ray.method.backends.cpu.rays import RayCaster, Terrain
from bound3d_ray.method.backends.cpu.seeds import spaced_apart
from bound3d_ray.method.geometry.graph import dissent
from bound3d_ray.method.geometry.neighbours import (
    distance_to_marked,
    nearest_neighbours,
)
from bound3d_ray.method.geometry.normals import find_normals
from bound3d_ray.settings import RaySettings


class Backend(NamedTuple):
    suffix: str  # for the names of the stages that it times
    put: Callable[[Any], Any]  # a NumPy array to the device
    get: Callable[[Any], Any]  # and back

    # From and to NumPy arrays, since patches are merged on the CPU between these.
    nearest_neighbours: Callable[[Floats, int, float, float], Ints]
    find_normals: Callable[[Floats, Ints], tuple[Floats, Floats]]
    distance_to_marked: Callable[[Floats, Bools, float], Floats]

    # From and to the device's arrays, which stay there from round to round.
    rays: Callable[[Terrain, RaySettings, int], Callable[[Sources, Claims], None]]
    routes: Callable[[Ints, Ints, Ints, int], Any]
    dijkstra: Callable[[Any, Sources, Claims], None]
    dissent: Callable[[Ints, Ints], Floats]
    spaced_apart: Callable[[Floats, Floats, Ints, Ints, float], Ints]


CPU = Backend(
    suffix="",
    put=lambda array: array,
    get=lambda array: array,
    nearest_neighbours=nearest_neighbours,
    find_normals=find_normals,
    distance_to_marked=distance_to_marked,
    rays=RayCaster,
    routes=both_ways,
    dijkstra=dijkstra,
    dissent=dissent,
    spaced_apart=spaced_apart,
)
