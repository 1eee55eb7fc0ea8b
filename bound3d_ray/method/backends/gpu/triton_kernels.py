"""The two loops that take hundreds of small tensor operations, as one kernel each."""

import triton
import triton.language as tl
from torch import Tensor

from bound3d_ray.method.backends.cpu.rays import MOST_STEPS
from bound3d_ray.method.backends.gpu.dijkstra import Routes
from bound3d_ray.method.backends.gpu.march import Ground, Rays, Visits
from bound3d_ray.settings import RaySettings

# The interpreter runs programs one after another, so there it pays to have few.
_INTERPRETED = triton.knobs.runtime.interpret
_RAYS_PER_PROGRAM = 2048 if _INTERPRETED else 4
_ENTRIES_PER_PROGRAM = 1 << 18 if _INTERPRETED else 1024


def march(ground: Ground, rays: Rays, rules: RaySettings) -> Visits:
    count, width = len(rays.seed), ground.around.shape[1]
    most_steps = min(int(rules.reach / ground.spacing.min().item()) + 2, MOST_STEPS)
    visited = ground.around.new_full((count, most_steps), -1)
    reached = rays.length.double()
    radius = reached.new_tensor([rules.density_radius])  # a plain float would arrive as float32
    march_kernel[(triton.cdiv(count, _RAYS_PER_PROGRAM),)](
        *ground,
        rays.seed,
        rays.direction,
        reached,
        visited,
        radius,
        rules.density_count,
        count,
        most_steps,
        width=width,
        lanes=triton.next_power_of_2(width),
        block=_RAYS_PER_PROGRAM,
        enable_fp_fusion=False,  # to round as the CPU does
    )
    ray, step = (visited >= 0).nonzero().T
    return Visits(ray, visited[ray, step], reached)


@triton.jit(do_not_specialize=["least_support", "count", "most_steps"])
def march_kernel(
    coord: tl.tensor,
    around: tl.tensor,
    closed: tl.tensor,
    spacing: tl.tensor,
    seeds: tl.tensor,
    directions: tl.tensor,
    reached: tl.tensor,
    visited: tl.tensor,
    radius: tl.tensor,
    least_support: tl.tensor,
    count: tl.tensor,
    most_steps: tl.tensor,
    width: tl.constexpr,
    lanes: tl.constexpr,
    block: tl.constexpr,
) -> None:
    ray = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    given, slot = ray < count, tl.arange(0, lanes)[None, :]
    node, length = tl.load(seeds + ray, given, 0), tl.load(reached + ray, given, 0)
    x, y, z = _row(coord, node)
    dx, dy, dz = _row(directions, tl.minimum(ray, count - 1))
    travelled = tl.load(spacing + node).to(tl.float64)
    tl.store(visited + ray * most_steps, node, given)
    steps, alive = tl.full([block], 1, tl.int32), given
    while tl.max(alive.to(tl.int32), 0) > 0:
        near = tl.load(around + node[:, None] * width + slot, slot < width, 0).to(tl.int64)
        gx, gy, gz = _row(coord, near)
        gx = gx - (x + travelled * dx)[:, None]
        gy = gy - (y + travelled * dy)[:, None]
        gz = gz - (z + travelled * dz)[:, None]
        squared = tl.where(slot < width, gx * gx + gy * gy + gz * gz, float("inf"))
        nearest = tl.argmin(squared, 1)
        stride = tl.load(spacing + node).to(tl.float64)
        bound = tl.load(radius) * stride
        supports = (squared <= (bound * bound)[:, None]) & ((slot == 0) | (near != node[:, None]))
        hops, settled = alive & (nearest > 0), alive & (nearest == 0)
        stopped = hops & (tl.load(closed + node * width + nearest) != 0)
        lost = settled & (tl.sum(supports.to(tl.int32), 1) < least_support)
        node = tl.where(hops, tl.load(around + node * width + nearest).to(tl.int64), node)
        goes_on = settled & ~lost & (travelled < length) & (steps < most_steps)
        tl.store(visited + ray * most_steps + steps, node, goes_on)
        nx, ny, nz = _row(coord, node)
        along = (nx - x) * dx + (ny - y) * dy + (nz - z) * dz
        length = tl.where(stopped, tl.minimum(travelled, along.to(tl.float64)), length)
        length = tl.where(lost, -1.0, length)
        travelled += tl.where(goes_on, stride, 0.0)
        steps += goes_on.to(tl.int32)
        alive = goes_on | (hops & ~stopped)
    tl.store(reached + ray, length, given)


@triton.jit
def _row(vectors: tl.tensor, i: tl.tensor) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    return tl.load(vectors + 3 * i), tl.load(vectors + 3 * i + 1), tl.load(vectors + 3 * i + 2)


def sweep(routes: Routes, cost: Tensor) -> None:
    if entries := len(routes.edge_cost) * cost.shape[1]:
        programs = triton.cdiv(entries, _ENTRIES_PER_PROGRAM)
        sweep_kernel[(programs,)](*routes, cost, entries, cost.shape[1], _ENTRIES_PER_PROGRAM)


@triton.jit(do_not_specialize=["entries", "classes"])
def sweep_kernel(
    source: tl.tensor,
    target: tl.tensor,
    edge_cost: tl.tensor,
    cost: tl.tensor,
    entries: tl.tensor,
    classes: tl.tensor,
    block: tl.constexpr,
) -> None:
    entry = tl.program_id(0) * block + tl.arange(0, block)
    link, column, given = entry // classes, entry % classes, entry < entries
    onward = tl.load(cost + tl.load(source + link, given, 0) * classes + column)
    onward += tl.load(edge_cost + link, given, 0)
    there = cost + tl.load(target + link, given, 0) * classes + column
    # Most links lower nothing, and a read is far cheaper than an atomic.
    tl.atomic_min(there, onward, given & (onward < tl.load(there)), sem="relaxed")
