"""Boundary-constrained label propagation (BCLP) with farthest-angle sampling (FAS)."""

from functools import partial
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Bytes, Floats, Ints, inlined, kernel
from bound3d_ray.method.backends.claims import COST_UNIT, Claims, Sources, offer
from bound3d_ray.method.geometry.grid import Grid, build_grid, points_around, scramble
from bound3d_ray.method.geometry.vectors import Vector, advance, dot, minus, offset, row, unit
from bound3d_ray.settings import RaySettings
from bound3d_ray.threads import spans, together

UNITS_PER_METRE = 0.05 / COST_UNIT
MOST_STEPS = 4096
_ROWS_A_SEED = 30  # what its rays cost
_SLABS_A_THREAD = 16  # so that the threads finish together
DRAWS_PER_PLACE = 4  # tries to fill each place of a pool with a boundary point within reach


class Terrain(NamedTuple):
    coord: Floats
    neighbours: Ints
    spacing: Floats
    on_boundary: Bools
    blocked: Bytes


class _Rules(NamedTuple):
    density_radius: float
    density_count: int
    harvest_radius: float
    stop_short: float


class RayCaster:
    def __init__(self, terrain: Terrain, settings: RaySettings, seed: int) -> None:
        self._terrain, self._ends = terrain, np.flatnonzero(terrain.on_boundary)
        self._grid = build_grid(terrain.coord[self._ends], settings.reach)
        self._settings, self._seed = settings, seed

    def aim(self, nodes: Ints) -> Ints:
        """The boundary nodes (S, rays) that each seed's rays end on; -1 where there are too few."""
        rays, coord = self._settings, self._terrain.coord
        targets = np.full((len(nodes), rays.count), -1, np.int32)
        asked = build_grid(coord[nodes], rays.reach)
        spread = rays.sampling == "farthest"
        _aim(coord, nodes, asked, self._ends, self._grid, rays.pool, spread, self._seed, targets)
        return targets

    def __call__(self, seeds: Sources, claims: Claims) -> None:
        """Adds to the nodes' `claims` what lies along each ray that stays on the surface."""
        rays = self._settings
        rules = _Rules(
            float(rays.density_radius),
            rays.density_count,
            float(rays.harvest_radius),
            float(rays.stop_short),
        )

        def cast(rows: Ints) -> None:
            part = Sources(*(column[rows] for column in seeds))
            _cast(self._terrain, part, self.aim(part.place), rules, claims)

        slabs = self._slabs(seeds.place)
        for apart in slabs[::2], slabs[1::2]:
            together(*(partial(cast, rows) for rows in apart))

    def _slabs(self, nodes: Ints) -> list[Ints]:
        """Splits seeds so that rays from two slabs with one between them never share a node."""
        if (threads := len(spans(len(nodes), _ROWS_A_SEED))) == 1:
            return [np.arange(len(nodes))]
        rays, place = self._settings, self._terrain.coord[nodes]
        along = place[:, np.ptp(place, 0).argmax()]
        farthest = rays.reach + rays.harvest_radius * self._terrain.spacing.max()
        width = max(2 * farthest, np.ptp(along) / (_SLABS_A_THREAD * threads))
        slab = (along - along.min()) // width
        return [np.flatnonzero(slab == number) for number in range(int(slab.max()) + 1)]


@kernel
def farthest_angles(directions: Floats, count: int, chosen: Ints) -> int:
    """Picks from the first `count` unit columns of (3, N), each the farthest from those before."""
    closest = np.full(count, -2, np.float32)
    pick = 0
    for picked in range(min(count, len(chosen))):
        chosen[picked] = pick
        x, y, z = directions[0, pick], directions[1, pick], directions[2, pick]
        for c in range(count):
            cosine = x * directions[0, c] + y * directions[1, c] + z * directions[2, c]
            closest[c] = max(closest[c], cosine)
        least = np.float32(2)
        for c in range(count):
            if closest[c] < least:
                pick, least = c, closest[c]
    return min(count, len(chosen))


@kernel
def _aim(
    coord: Floats,
    nodes: Ints,
    asked: Grid,
    ends: Ints,
    grid: Grid,
    pool_size: int,
    spread: bool,
    random_seed: int,
    targets: Ints,
) -> None:
    around, pool = np.empty(len(ends), np.int32), np.empty(pool_size, np.int32)
    directions = np.empty((3, pool_size), np.float32)
    chosen = np.arange(targets.shape[1])
    for cell in range(len(asked.keys)):
        candidates = points_around(grid, asked.keys[cell], around)
        for slot in range(asked.start[cell], asked.start[cell + 1]):
            s = asked.order[slot]
            stream, count = scramble(random_seed << 31 | nodes[s]) << 31, 0
            for draw in range(DRAWS_PER_PLACE * pool_size if candidates else 0):
                end = ends[around[scramble(stream + draw) * candidates >> 31]]
                path = offset(coord, nodes[s], end)
                directions[0, count], directions[1, count], directions[2, count] = unit(path)
                pool[count] = end
                count += (dot(path, path) <= grid.size**2) & (end != nodes[s])
                if count == pool_size:
                    break
            picked = (
                farthest_angles(directions, count, chosen) if spread else min(count, len(chosen))
            )
            for r in range(picked):
                targets[s, r] = pool[chosen[r]]


@kernel
def _cast(terrain: Terrain, seeds: Sources, targets: Ints, rules: _Rules, claims: Claims) -> None:
    coord, neighbours, spacing, on_boundary, blocked = terrain
    labels, costs = claims
    visited = np.empty(MOST_STEPS, np.int32)
    for s in range(len(targets)):
        seed, label = seeds.place[s], int(seeds.label[s])
        for r in range(targets.shape[1]):
            if targets[s, r] < 0 or on_boundary[seed]:
                break
            path = offset(coord, seed, targets[s, r])
            direction = unit(path)
            steps, length = _march(terrain, seed, direction, dot(path, direction), rules, visited)
            for step in range(steps):
                node = visited[step]
                radius = rules.harvest_radius * spacing[node]
                for slot in range(-1, neighbours.shape[1]):
                    j = node if slot < 0 else neighbours[node, slot]
                    reach = offset(coord, seed, j)
                    along, squared = dot(reach, direction), dot(reach, reach)
                    inside = (0 <= along <= length - rules.stop_short) & (
                        squared - along**2 <= radius**2
                    )
                    if (
                        inside
                        and not on_boundary[j]
                        and (slot < 0 or not _bit(blocked, node, slot))
                    ):
                        cost = seeds.cost[s] + int(np.sqrt(squared) * UNITS_PER_METRE)
                        offer(labels, costs, j, label, cost)


@inlined
def _bit(packed: Bytes, node: int, slot: int) -> bool:
    return packed[node, slot >> 3] >> (slot & 7) & 1 == 1


@inlined
def _march(
    terrain: Terrain, seed: int, direction: Vector, length: float, rules: _Rules, visited: Ints
) -> tuple[int, float]:
    """Follows a ray from node to node up to the first boundary.

    Returns how many nodes it lists in `visited` and how far it got; none if it left the surface.
    """
    coord, neighbours, spacing, on_boundary, blocked = terrain
    node, steps, travelled = int(seed), 0, 0.0
    while travelled < length and steps < len(visited):
        visited[steps] = node
        steps += 1
        travelled += spacing[node]
        sample = advance(row(coord, seed), direction, travelled)
        while True:
            gap = minus(row(coord, node), sample)
            nearest, least = -1, dot(gap, gap)
            bound = (rules.density_radius * spacing[node]) ** 2
            support = int(least <= bound)
            for slot in range(neighbours.shape[1]):
                j = neighbours[node, slot]
                gap = minus(row(coord, j), sample)
                support += (dot(gap, gap) <= bound) & (j != node)
                if dot(gap, gap) < least:
                    nearest, least = slot, dot(gap, gap)
            if nearest < 0:
                break
            crosses, node = _bit(blocked, node, nearest), neighbours[node, nearest]
            if crosses or on_boundary[node]:
                return steps, min(travelled, dot(offset(coord, seed, node), direction))
        if support < rules.density_count:
            return 0, 0.0
    return steps, length
