"""Claims as keys that sort by cost and then by class, so that a minimum settles every rivalry."""

from typing import Any

import torch
from torch import Tensor

from bound3d_ray.method.backends.claims import SLOTS, UNREACHED
from bound3d_ray.method.backends.cpu.dijkstra import MOST_CLASSES
from bound3d_ray.scene import UNLABELLED

EMPTY = UNREACHED * MOST_CLASSES  # fits an int32


def pack(label: Tensor, cost: Tensor) -> Tensor:
    return torch.where(cost < UNREACHED, cost * MOST_CLASSES + label, EMPTY).int()


def unpack_into(claims: Any, keys: Tensor) -> None:
    claims.label.copy_(torch.where(keys < EMPTY, keys % MOST_CLASSES, UNLABELLED))
    claims.cost.copy_(keys // MOST_CLASSES)


def offer_all(claims: Any, place: Tensor, label: Tensor, cost: Tensor) -> None:
    """What `claims.offer` does with each of these in turn."""
    held, offered, slots = pack(*claims), pack(label, cost), []
    for _ in range(SLOTS):
        slots.append(held.amin(1).scatter_reduce_(0, place, offered, "amin"))
        winner = slots[-1] % MOST_CLASSES
        held.masked_fill_(claims.label == winner[:, None], EMPTY)
        offered.masked_fill_(label == winner[place], EMPTY)
    unpack_into(claims, torch.stack(slots, 1))
