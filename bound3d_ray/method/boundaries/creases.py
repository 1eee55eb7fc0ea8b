"""The shape of the surface where two oriented patches meet."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.method.boundaries.contacts import Contacts
from bound3d_ray.method.boundaries.patches import Patches
from bound3d_ray.method.geometry.vectors import row_dots, unit_rows


class Creases(NamedTuple):
    """One row for each contact."""

    angle: Floats  # radians between the planes, 0 to pi/2
    concavity: Floats  # the concave share of that angle
    reversal: Floats  # radians by which the normals turn beyond it, as on a thin sheet
    height: Floats  # metres that one side's rim stands off the other's plane, at most
    step: Floats  # metres by which the two such heights differ, as at a door in its frame


def measure_creases(patches: Patches, contacts: Contacts) -> Creases:
    normal_a, normal_b = patches.normal[contacts.first], patches.normal[contacts.second]
    centre_a, centre_b = patches.centre[contacts.first], patches.centre[contacts.second]
    turn = np.arccos(row_dots(normal_a, normal_b).clip(-1, 1))
    angle = np.minimum(turn, np.float32(np.pi) - turn).clip(0)
    across = unit_rows(contacts.span) + unit_rows(centre_b - centre_a)
    closing = (row_dots(normal_a - normal_b, across) / (angle + 0.05)).clip(-1, 1)
    above_a = row_dots(contacts.middle + contacts.span / 2 - centre_a, normal_a)
    above_b = row_dots(contacts.middle - contacts.span / 2 - centre_b, normal_b)
    height = np.maximum(np.abs(above_a), np.abs(above_b))
    return Creases(
        angle, angle * (closing + 1) / 2, turn - angle, height, np.abs(above_a - above_b)
    )
