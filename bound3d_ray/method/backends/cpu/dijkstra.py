"""Dijkstra's search from every class at once, over patches whose borders have a cost."""

import heapq
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Ints, kernel
from bound3d_ray.method.backends.claims import SLOTS, Claims, Sources, offer
from bound3d_ray.method.geometry.groups import group_members

MOST_CLASSES = 1 << 12  # a heap entry packs a cost, a class and a patch into one integer


class Routes(NamedTuple):
    """The links that leave patch `p` are `start[p]:start[p + 1]`."""

    start: Ints
    target: Ints
    cost: Ints


def both_ways(first: Ints, second: Ints, edge_cost: Ints, count: int) -> Routes:
    start, order = group_members(np.concatenate([first, second]), count)
    return Routes(start, np.concatenate([second, first])[order], np.tile(edge_cost, 2)[order])


@kernel
def dijkstra(routes: Routes, sources: Sources, claims: Claims) -> None:
    """Lowers `claims` to the cheapest paths from `sources`: a fixed point, unique in any order."""
    start, target, edge_cost = routes
    labels, costs = claims
    heap = [0 for _ in range(0)]  # Numba reads the type of an empty list from this
    for s in range(len(sources.place)):
        patch, label, cost = sources.place[s], int(sources.label[s]), int(sources.cost[s])
        if offer(labels, costs, patch, label, cost):
            heapq.heappush(heap, cost << 44 | label << 32 | patch)
    while heap:
        entry = heapq.heappop(heap)
        patch, label, cost = entry & 0xFFFFFFFF, entry >> 32 & MOST_CLASSES - 1, entry >> 44
        current = False
        for slot in range(SLOTS):
            current |= (labels[patch, slot] == label) & (costs[patch, slot] == cost)
        if not current:
            continue
        for link in range(start[patch], start[patch + 1]):
            onward, total = target[link], cost + edge_cost[link]
            if total <= costs[onward, SLOTS - 1] and offer(labels, costs, onward, label, total):
                heapq.heappush(heap, total << 44 | label << 32 | onward)
