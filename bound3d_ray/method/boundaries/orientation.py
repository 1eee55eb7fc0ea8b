"""Turns each patch's normal toward the room, so that concave and convex creases differ.

Objects are mostly convex and meet each other in concave creases, which makes this the strongest
cue of all. A cloud does not say which side was scanned, so it is read from the free space.
"""

import numpy as np

from bound3d_ray.arrays import Floats, Ints, kernel
from bound3d_ray.method.boundaries.contacts import Contacts
from bound3d_ray.method.boundaries.patches import Patches
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.geometry.grid import CellSet, cell_key, find_slot, hash_cells, scramble
from bound3d_ray.method.geometry.merging import Borders, choose_groups, join_borders
from bound3d_ray.method.geometry.vectors import advance, dot, row
from bound3d_ray.threads import by_rows

_DIRECTIONS = 32
_LEAST_NODES = 5  # smaller patches follow their neighbours
_CELL_SPACINGS = 2.4
_LONGEST_RAY = 8.0  # metres
_AMPLE_ROOM = 2.0  # metres; a longer free path says no more
_LEVEL, _BELOW_THE_EYE = 0.8, 1.6  # of a normal's upward part; metres
_OWN_EVIDENCE = 0.8  # a node's vote for its side, against one link's vote for agreement


def orient_normals(graph: Graph, patches: Patches, contacts: Contacts) -> Floats:
    nodes = np.bincount(patches.of_node).astype(np.float32)
    cell = _CELL_SPACINGS * float(np.median(graph.spacing))
    occupied, _ = hash_cells(graph.coord, cell)
    box = np.array([(axis.min() - cell, axis.max() + cell) for axis in graph.coord.T], np.float32)
    asked = nodes >= _LEAST_NODES
    side = np.zeros_like(nodes)
    around = patches.centre[asked], patches.normal[asked], _sphere(), occupied, cell, box
    side[asked] = by_rows(_roomier_side, len(around[0]), *around, weight=20)
    coupling = (contacts.agreement * contacts.links)[:, None]
    borders = Borders(contacts.first, contacts.second, coupling)
    sign = _agreeing_signs(borders, _OWN_EVIDENCE * nodes * side, nodes)
    return patches.normal * sign[:, None]


def _sphere() -> Floats:
    """Evenly spread unit vectors, along a golden-angle spiral."""
    step = np.arange(_DIRECTIONS) + 0.5
    z, turn = 1 - 2 * step / _DIRECTIONS, step * np.pi * (3 - 5**0.5)
    radius = np.sqrt(1 - z * z)
    return np.column_stack([radius * np.cos(turn), radius * np.sin(turn), z]).astype(np.float32)


@kernel
def _roomier_side(
    centre: Floats,
    normal: Floats,
    rays: Floats,
    occupied: CellSet,
    cell: float,
    box: Floats,
    first: int,
    last: int,
) -> Floats:
    """From -1 to 1: the side on which rays fly farther before a hit.

    Escapes count nil, but for those upward from a level patch with no deep drop beneath it. That is
    a floor or a table top in a scan that lacks its ceiling.
    """
    side, (keys, table) = np.empty(len(centre), np.float32), occupied
    # Most steps meet air. A bit for each slot says so from the cache, where the table does not fit.
    taken = np.zeros(len(table) // 8 + 1, np.uint8)
    for key in keys:
        home = scramble(key) & len(table) - 1
        taken[home >> 3] |= 1 << (home & 7)
    for p in range(first, last):
        balance, total, sky, drop = 0.0, 0.05 * len(rays), 0.0, 0.0
        for r in range(len(rays)):
            slope = dot(row(rays, r), row(normal, p))
            if abs(slope) < 0.35:
                continue
            distance, end = 1.5 * cell / abs(slope), _LONGEST_RAY
            for axis in range(3):
                end = min(
                    end, (box[axis, int(rays[r, axis] > 0)] - centre[p, axis]) / rays[r, axis]
                )
            while distance < end:
                x, y, z = advance(row(centre, p), row(rays, r), distance)
                key = cell_key(x, y, z, cell)
                home = scramble(key) & len(table) - 1
                if taken[home >> 3] >> (home & 7) & 1 and table[find_slot(keys, table, key)] >= 0:
                    balance += np.sign(slope) * min(distance, _AMPLE_ROOM)
                    total += min(distance, _AMPLE_ROOM)
                    drop = max(drop, -distance * rays[r, 2])
                    break
                distance += cell
            if distance >= end and rays[r, 2] > 0:
                sky += min(end, _AMPLE_ROOM)
        if abs(normal[p, 2]) > _LEVEL and drop < _BELOW_THE_EYE:
            balance, total = balance + np.sign(normal[p, 2]) * sky, total + sky
        side[p] = balance / total
    return side[first:last]


def _agreeing_signs(borders: Borders, evidence: Floats, size: Floats) -> Floats:
    """Joins patches along their firmest couplings; each group then follows its summed evidence."""
    sign = np.ones(len(size), np.float32)
    group_of: Ints = np.arange(len(size), dtype=np.int32)
    while True:
        first, second, coupling = borders.first, borders.second, borders.sums[:, 0]
        ends = evidence[first], evidence[second]
        objection = np.minimum(*np.abs(ends)) * (coupling * ends[0] * ends[1] < 0)
        weakness = 1 / (1 + np.maximum(np.abs(coupling) - objection, 0))
        group, count, crossed = choose_groups(borders, weakness, size, 1.0)
        if count == len(group):
            return np.where(evidence[group_of] < 0, -sign, sign)
        flip = np.ones(len(group), np.float32)
        flip[crossed >= 0] = np.sign(coupling[crossed[crossed >= 0]])
        sign, group_of = sign * flip[group_of], group[group_of]
        evidence = np.bincount(group, evidence * flip).astype(np.float32)
        size = np.bincount(group, size).astype(np.float32)
        flipped = (coupling * flip[first] * flip[second])[:, None]
        borders = join_borders(Borders(first, second, flipped), group, count)[0]
