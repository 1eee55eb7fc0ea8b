"""Joins patches into smooth surfaces, whatever their colour."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, index, kernel
from bound3d_ray.method.boundaries.contacts import Contacts
from bound3d_ray.method.boundaries.creases import Creases
from bound3d_ray.method.boundaries.patches import Patches
from bound3d_ray.method.geometry.merging import Borders, Regions, merge_regions
from bound3d_ray.method.geometry.vectors import dot, offset, row_dots, unit_rows

_STRUCTURAL_AREA = 1.0  # square metres at which a plane is half way to being a wall or floor


class Surfaces(NamedTuple):
    of_patch: Ints  # (P,)
    border_of: Ints  # (B,) the border between surfaces that a contact is part of, or -1
    area: Floats  # (S,)
    normal: Floats  # (S, 3)
    colour: Floats  # (S, 3)
    flatness: Floats  # (S,) the length of the mean normal
    structure: Floats  # (S,) from 0 for small or curved surfaces to 1 for large planes


def find_surfaces(patches: Patches, contacts: Contacts, creases: Creases, limit: float) -> Surfaces:
    bend = np.sqrt(0.5 * creases.angle**2 + 150 * creases.height**2 + 120 * contacts.roughness**2)
    merged = merge_regions(
        Regions(patches.area, np.hstack([patches.normal, patches.colour])),
        Borders(
            contacts.first,
            contacts.second,
            np.column_stack([contacts.links, contacts.links * bend]),
        ),
        _mean_bend,
        [limit / 3, 2 * limit / 3, limit],
    )
    area, mean = merged.regions
    flatness = np.sqrt(row_dots(mean[:, :3], mean[:, :3]))
    planar = area * flatness**8
    structure = planar / (planar + _STRUCTURAL_AREA)
    normal = unit_rows(mean[:, :3])
    return Surfaces(
        merged.region_of, merged.border_of, area, normal, mean[:, 3:], flatness, structure
    )


@kernel
def _mean_bend(regions: Regions, borders: Borders) -> Floats:
    """The bend along a border, plus the turn between whole surfaces, which a fillet would hide."""
    (size, mean), (first, second, sums) = regions, borders
    bend, single = np.empty(len(first), np.float32), np.float32
    for border in range(len(first)):
        a, b = index(first[border]), index(second[border])
        turn, smaller = offset(mean, b, a), min(size[a], size[b])
        along = (sums[border, 1] + single(0.3)) / (sums[border, 0] + single(1))
        bend[border] = along + single(0.1) * dot(turn, turn) * smaller / (smaller + single(0.05))
    return bend
