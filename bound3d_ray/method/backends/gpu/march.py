"""Follows many rays from node to node at once, as `_march` in propagation/rays.py follows one."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from bound3d_ray.method.backends.cpu.rays import MOST_STEPS
from bound3d_ray.method.backends.gpu.vectors import dot
from bound3d_ray.settings import RaySettings

_MOVES_PER_CHECK = 8  # a check drops the rays that have ended, but makes the host wait


class Ground(NamedTuple):
    """A terrain in which each node is its own first neighbour."""

    coord: Tensor
    around: Tensor  # (M, K + 1)
    closed: Tensor  # (M, K + 1) whether the link is blocked or ends on a boundary
    spacing: Tensor

    @classmethod
    def of(cls, terrain: Any) -> "Ground":
        coord, neighbours, spacing, on_boundary, blocked = terrain
        itself = torch.arange(len(coord), dtype=neighbours.dtype, device=coord.device)
        around = torch.cat([itself[:, None], neighbours], 1)
        bits = torch.arange(8, dtype=torch.uint8, device=coord.device)
        closed = on_boundary[around]
        closed[:, 1:] |= (blocked[:, :, None] >> bits & 1).flatten(1)[:, : neighbours.shape[1]] > 0
        return cls(coord, around, closed, spacing)


class Rays(NamedTuple):
    seed: Tensor  # nodes that are not on a boundary
    direction: Tensor
    length: Tensor


class Visits(NamedTuple):
    ray: Tensor  # (V,)
    node: Tensor  # (V,)
    reached: Tensor  # (R,) how far each ray got; -1 if it left the surface


def march(ground: Ground, rays: Rays, rules: RaySettings) -> Visits:
    """In each move, a ray either hops to a node nearer its sample, or checks it and steps on."""
    coord, around, closed, spacing = ground
    reached = rays.length.double()
    ray, node = torch.arange(len(reached), device=coord.device), rays.seed
    travelled, steps = spacing[node].double(), torch.ones_like(ray)
    visits = [torch.stack([ray, node])]
    while len(ray):
        start, direction, length = coord[rays.seed[ray]], rays.direction[ray], reached[ray]
        alive, stopped = torch.ones_like(ray, dtype=torch.bool), torch.zeros_like(ray).bool()
        lost, nodes, stepped = stopped.clone(), [], []
        for _ in range(_MOVES_PER_CHECK):
            near = around[node]
            gap = coord[near] - (start + travelled[:, None] * direction)[:, None]
            squared = dot(gap, gap)
            nearest = squared.argmin(1)
            supports = squared <= (rules.density_radius * spacing[node].double()[:, None]) ** 2
            supports[:, 1:] &= near[:, 1:] != near[:, :1]
            hops, settled = alive & (nearest > 0), alive & (nearest == 0)
            stopped |= hops & closed[node, nearest]
            lost |= settled & (supports.sum(1) < rules.density_count)
            node = torch.where(hops, around[node, nearest], node)
            goes_on = settled & ~lost & (travelled < length) & (steps < MOST_STEPS)
            travelled, steps = travelled + goes_on * spacing[node], steps + goes_on
            alive = goes_on | hops & ~stopped
            nodes.append(node)
            stepped.append(goes_on)
        short = torch.minimum(travelled, dot(coord[node] - start, direction))
        reached[ray] = torch.where(stopped, short, length).masked_fill_(lost, -1)
        move, row = torch.stack(stepped).nonzero().T
        visits.append(torch.stack([ray[row], torch.stack(nodes)[move, row]]))
        left = alive.nonzero()[:, 0]
        ray, node, travelled, steps = ray[left], node[left], travelled[left], steps[left]
    ray, node = torch.cat(visits, 1)
    return Visits(ray, node, reached)
