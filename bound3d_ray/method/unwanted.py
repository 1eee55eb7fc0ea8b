"""Objects of none of the user's classes. The method takes NONE for a class, and results do not."""

import numpy as np

from bound3d_ray.arrays import Bools
from bound3d_ray.scene import NONE, UNLABELLED, Labels, Origin


def without_unwanted(labels: Labels, classes: list[str]) -> tuple[Labels, Bools]:
    """Takes NONE's label away, and tells where. Such a click is still a click."""
    if NONE not in classes:
        return labels, np.zeros(len(labels.label), np.bool_)
    is_unwanted = labels.label == classes.index(NONE)
    was_spread = is_unwanted & (labels.origin != Origin.CLICK)
    return labels._replace(
        label=np.where(is_unwanted, np.int32(UNLABELLED), labels.label),
        origin=np.where(was_spread, np.uint8(Origin.UNWANTED), labels.origin),
    ), is_unwanted


def unwanted(labels: Labels) -> Bools:
    """The points that `without_unwanted` has left with no label."""
    return (labels.label == UNLABELLED) & (labels.origin != Origin.NONE)


def with_unwanted(labels: Labels, classes: list[str]) -> tuple[Labels, list[str]]:
    """The reverse of `without_unwanted`. If need be, NONE is added after the classes."""
    if not (is_unwanted := unwanted(labels)).any():
        return labels, classes
    classes = classes if NONE in classes else [*classes, NONE]
    label = np.where(is_unwanted, np.int32(classes.index(NONE)), labels.label)
    return labels._replace(label=label), classes
