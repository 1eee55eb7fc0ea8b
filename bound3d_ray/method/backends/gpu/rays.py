"""The rays of cpu/rays.py, batched over seeds and rays."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from bound3d_ray.method.backends.cpu.rays import DRAWS_PER_PLACE, UNITS_PER_METRE
from bound3d_ray.method.backends.gpu.claims import offer_all
from bound3d_ray.method.backends.gpu.grid import Around, Grid, scramble
from bound3d_ray.method.backends.gpu.march import Ground, Rays, Visits
from bound3d_ray.method.backends.gpu.vectors import BATCH_ENTRIES, dot, root, unit
from bound3d_ray.settings import RaySettings


class RayCaster:
    def __init__(
        self,
        terrain: Any,
        settings: RaySettings,
        seed: int,
        march: Callable[[Ground, Rays, RaySettings], Visits],
    ) -> None:
        self._ground, self._on_boundary = Ground.of(terrain), terrain.on_boundary
        self._ends = terrain.on_boundary.nonzero()[:, 0]
        self._grid = Grid(terrain.coord[self._ends], settings.reach)
        self._settings, self._seed, self._march = settings, seed, march

    def __call__(self, seeds: Any, claims: Any) -> None:
        coord, rules = self._ground.coord, self._settings
        if not (len(self._ends) and len(seeds.place) and rules.count):
            return
        at_once = BATCH_ENTRIES // max(DRAWS_PER_PLACE * rules.pool, 32 * rules.count)
        for nodes, label, cost in zip(*(column.split(at_once) for column in seeds), strict=True):
            targets = self.aim(nodes)
            owner, number = ((targets >= 0) & ~self._on_boundary[nodes, None]).nonzero().T
            path = coord[targets[owner, number]] - coord[nodes[owner]]
            direction = unit(path)
            rays = Rays(nodes[owner].long(), direction, dot(path, direction))
            if len(owner):
                visits = self._march(self._ground, rays, rules)
                self._harvest(rays, visits, label[owner], cost[owner], claims)

    def aim(self, nodes: Tensor) -> Tensor:
        """The boundary nodes (S, rays) that each seed's rays end on; -1 where there are too few."""
        rules, coord = self._settings, self._ground.coord
        pool, picks = self._pool(nodes), min(rules.count, rules.pool)
        if rules.sampling == "farthest":
            directions = unit(coord[pool] - coord[nodes, None])
            chosen = pool.gather(1, farthest_angles(directions, pool >= 0, picks))
            return chosen.masked_fill_(pool[:, :picks] < 0, -1)
        return pool[:, :picks]

    def _pool(self, nodes: Tensor) -> Tensor:
        """The first draws (S, pool) that lie within reach, and -1 after them."""
        rules, origin = self._settings, self._ground.coord[nodes]
        around = Around(self._grid, origin)
        draw = torch.arange(DRAWS_PER_PLACE * rules.pool, device=nodes.device)
        stream = scramble(nodes.long() | self._seed << 31) << 31
        number = scramble(stream[:, None] + draw) * around.count[:, None] >> 31
        end = self._ends[around.nth(slice(None), number)]
        path = self._ground.coord[end] - origin[:, None]
        fits = (dot(path, path).double() <= rules.reach**2) & (end != nodes[:, None])
        fits &= around.count[:, None] > 0
        place = torch.where(fits, fits.cumsum(1) - 1, rules.pool).clamp_(max=rules.pool)
        return end.new_full((len(nodes), rules.pool + 1), -1).scatter_(1, place, end)[:, :-1]

    def _harvest(
        self, rays: Rays, visits: Visits, label: Tensor, cost: Tensor, claims: Any
    ) -> None:
        (coord, around, closed, spacing), rules = self._ground, self._settings
        at_once = BATCH_ENTRIES // around.shape[1]
        for ray, node in zip(visits.ray.split(at_once), visits.node.split(at_once), strict=True):
            near = around[node]
            reach = coord[near] - coord[rays.seed[ray], None]
            along, squared = dot(reach, rays.direction[ray, None]), dot(reach, reach)
            radius = rules.harvest_radius * spacing[node].double()
            inside = (along >= 0) & (along <= (visits.reached[ray] - rules.stop_short)[:, None])
            inside &= (squared - along * along <= radius[:, None] ** 2) & ~closed[node]
            row, slot = inside.nonzero().T
            fare = (root(squared[row, slot]).double() * UNITS_PER_METRE).int()
            offer_all(claims, near[row, slot].long(), label[ray[row]], cost[ray[row]] + fare)


def farthest_angles(directions: Tensor, usable: Tensor, count: int) -> Tensor:
    """Picks (S, count) from each row of unit `directions` (S, N, 3), starting with its first."""
    closest = torch.where(usable, -2.0, torch.inf)
    picks = [torch.zeros_like(usable[:, :1], dtype=torch.long)]
    for _ in range(count - 1):
        last = directions.gather(1, picks[-1][:, :, None].expand(-1, 1, 3))
        closest = torch.maximum(closest, dot(last, directions))
        picks.append(closest.argmin(1, keepdim=True))
    return torch.cat(picks, 1)
