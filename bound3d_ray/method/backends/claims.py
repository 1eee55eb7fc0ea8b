"""The few cheapest classes to reach each node or patch, whatever the order they arrive in."""

from typing import NamedTuple

from bound3d_ray.arrays import Floats, Ints, as_type, filled, inlined, library, precise
from bound3d_ray.scene import UNLABELLED

SLOTS = 3
COST_UNIT = 1e-4  # costs are whole numbers of this, so that sums do not depend on their order
UNREACHED = 500_000
_SHARPNESS = 1.6


class Claims(NamedTuple):
    """(N, SLOTS) arrays: distinct classes by rising cost, then by rising class."""

    label: Ints
    cost: Ints


class Sources(NamedTuple):
    """Where classes set out from: nodes for the rays, patches for the fill."""

    place: Ints
    label: Ints
    cost: Ints


def no_claims(places: Floats) -> Claims:
    return Claims(*(filled(places, empty, "int32", SLOTS) for empty in (UNLABELLED, UNREACHED)))


def whole_costs(cost: Floats) -> Ints:
    return as_type(library(cost).ceil(cost / COST_UNIT).clip(1, UNREACHED), "int32")


@inlined
def offer(labels: Ints, costs: Ints, place: int, label: int, cost: int) -> bool:
    """Records a class's arrival, and says whether that changed anything."""
    slot = 0
    while slot < SLOTS - 1 and labels[place, slot] != label:
        slot += 1
    if (cost, label) >= (costs[place, slot], labels[place, slot]):
        return False
    while slot > 0 and (cost, label) < (costs[place, slot - 1], labels[place, slot - 1]):
        labels[place, slot], costs[place, slot] = labels[place, slot - 1], costs[place, slot - 1]
        slot -= 1
    labels[place, slot], costs[place, slot] = label, cost
    return True


def shares(claims: Claims, reach: float) -> Floats:
    """Each claim's probability, against its rivals and against nobody having clicked the object."""
    weight = (reach / COST_UNIT / precise(claims.cost)) ** _SHARPNESS
    weight *= claims.label != UNLABELLED
    return as_type(weight / (1 + weight @ filled(weight.T, 1, "float64"))[:, None], "float32")


def cost_of_confidence(confidence: Floats, reach: float) -> Ints:
    """The cost at which an unrivalled claim would have this confidence."""
    exact = precise(confidence)
    return whole_costs(reach * ((1 - exact) / exact.clip(1e-6)) ** (1 / _SHARPNESS))
