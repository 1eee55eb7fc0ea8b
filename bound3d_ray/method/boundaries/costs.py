"""What it costs a label to cross from one patch to the next.

Each term is a squared cue, scaled by where it occurs. No term knows a class; docs/method.md says
how the weights were chosen.
"""

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.method.boundaries.contacts import Contacts
from bound3d_ray.method.boundaries.creases import Creases
from bound3d_ray.method.boundaries.gaps import Gaps
from bound3d_ray.method.boundaries.patches import Patches
from bound3d_ray.method.boundaries.surfaces import Surfaces
from bound3d_ray.method.geometry.merging import Borders, Regions, mean_score, merge_regions

_LEAST_COST = 2e-4
_WHOLE_BORDER_WEIGHT = 0.6
_SEEN_DISCOUNT = 0.5
_SEAM_PREMIUM = 3.0
_HARMLESS_NOISE = 0.007  # metres


def contact_costs(
    patches: Patches, surfaces: Surfaces, contacts: Contacts, creases: Creases
) -> Floats:
    cost = _shape_cost(patches, surfaces, contacts, creases)
    cost += _colour_cost(patches, surfaces, contacts)
    # Either cue alone is common within one object. Together they mark even a small thing's foot.
    tint = patches.colour[contacts.first] - patches.colour[contacts.second]
    cost += tint**2 @ [3, 9, 9] * creases.concavity**2
    # Views that see a border but no seam on it make it cheaper; one view is half believed.
    cost *= np.exp(
        (_SEAM_PREMIUM * contacts.marked - _SEEN_DISCOUNT * contacts.seen) / (contacts.seen + 1)
    )
    return _LEAST_COST + cost + _WHOLE_BORDER_WEIGHT * _whole_border_cost(patches, contacts, cost)


def gap_costs(patches: Patches, surfaces: Surfaces, gaps: Gaps, ground: float) -> Floats:
    """Cheap between large planes, and cheapest at the height of the `ground`."""
    a, b = surfaces.of_patch[gaps.first], surfaces.of_patch[gaps.second]
    hue = ((surfaces.colour[a, 1:] - surfaces.colour[b, 1:]) ** 2).sum(1)
    smallness = 1 / ((surfaces.structure[a] + 0.03) * (surfaces.structure[b] + 0.03))
    on_ground = surfaces.normal[a, 2] ** 2 * np.exp(
        -16 * (patches.centre[gaps.first, 2] - ground) ** 2
    )
    cost: Floats = (0.28 * gaps.width**2 + 70 * gaps.offset**2 + 2 * hue) * smallness**1.1
    return _LEAST_COST + cost * np.exp(-on_ground)


def noise_premium(noise: float) -> float:
    """A factor for every cost: removing noise also flattens the faint borders between objects."""
    return max(noise / _HARMLESS_NOISE, 1.0)


def _shape_cost(
    patches: Patches, surfaces: Surfaces, contacts: Contacts, creases: Creases
) -> Floats:
    """Concave creases and steps. A convex edge is free: it is where an object turns a corner."""
    a, b = surfaces.of_patch[contacts.first], surfaces.of_patch[contacts.second]
    support = surfaces.structure * surfaces.normal[:, 2] ** 2
    upright = surfaces.structure - support
    between_walls = upright[a] * upright[b]
    lightness = (patches.colour[contacts.first, 0] + patches.colour[contacts.second, 0]) / 2

    border = surfaces.border_of + 1  # 0 gathers the contacts inside a surface
    length = np.maximum(np.bincount(border, contacts.links), 1)
    along_border = (np.bincount(border, contacts.links * creases.concavity) / length)[border]
    concavity = 0.065 * creases.concavity**2 + 0.045 * along_border**2 * (border > 0)
    # Things stand on floors and tables, and cast shadows where they do; walls go round corners.
    concavity *= (
        np.exp(2.2 * (support[a] + support[b]) - 2 * between_walls) / (lightness + 0.1) ** 0.8
    )
    return concavity + 150 * np.minimum(creases.step, 0.25) ** 2 + 1.1 * creases.reversal**2


def _colour_cost(patches: Patches, surfaces: Surfaces, contacts: Contacts) -> Floats:
    """Weighs most between large upright patches, as at a door or a picture in a wall."""
    a, b = surfaces.of_patch[contacts.first], surfaces.of_patch[contacts.second]
    level = surfaces.normal[a, 2] ** 2 + surfaces.normal[b, 2] ** 2
    size = (1e4 * patches.area[contacts.first] * patches.area[contacts.second]) ** 0.6
    at_border = contacts.colour_change**2 @ [1.3, 0.9, 0.9] * size / contacts.links**0.2
    overall = (surfaces.colour[a] - surfaces.colour[b]) ** 2 @ [2.8, 5, 5]
    return at_border * np.exp(-1.4 * level) + overall * np.exp(-0.9 * level)


def _whole_border_cost(patches: Patches, contacts: Contacts, cost: Floats) -> Floats:
    """The mean cost of the longest border that a contact is part of, which plugs pinholes."""
    sums = np.column_stack([contacts.links, contacts.links * np.sqrt(np.minimum(cost, 10))])
    merged = merge_regions(
        Regions(patches.area, np.zeros((len(patches.area), 0), np.float32)),
        Borders(contacts.first, contacts.second, sums.astype(np.float32)),
        mean_score,
        [1 / 3, 2 / 3, 1.0],
    )
    return merged.level**2
