"""Clicks drawn from ground truth: the only way that truth reaches the method."""

import re
import zlib
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bound3d_ray.arrays import Bools, Ints
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.method.geometry.groups import least_of_each
from bound3d_ray.scene import UNLABELLED, Truth


@dataclass(frozen=True)
class Budget:
    kind: Literal["per-object", "count", "percent", "all", "field", "listed"]
    amount: float = 0


@dataclass(frozen=True)
class FieldBudget(Budget):
    """Every point that has a class in a field of its own cloud."""

    field: str = ""


@dataclass(frozen=True)
class ListedBudget(Budget):
    points: tuple[int, ...] = ()


def parse_budget(text: str) -> Budget | None:
    """The budget that `text` names, or None if it must be a path."""
    match text.lower():
        case "all":
            return Budget("all")
        case "per-object":
            return Budget("per-object")
    if field := re.fullmatch(r"(?i)field:([^/]+)", text):
        return FieldBudget("field", field=field[1])
    if not re.fullmatch(r"\d+|(\d*[.,])?\d+ ?%", text):
        return None
    amount, in_percent = float(text.rstrip("%").replace(",", ".")), text.endswith("%")
    if amount == 0 or (in_percent and amount > 100):
        raise UsageError(f"--clicks {text}: a budget is above 0, and at most 100%")
    return Budget("percent" if in_percent else "count", amount)


def draw_clicks(budget: Budget, truth: Truth, usable: Bools, seed: int, scene: str) -> Ints:
    """Rows of the scan, uniformly among the `usable` ones that have a class."""
    known = np.flatnonzero((truth.segment != UNLABELLED) & usable)
    random = np.random.default_rng([seed, zlib.crc32(scene.encode())])
    if isinstance(budget, ListedBudget):
        if stray := [point for point in budget.points if not 0 <= point < len(usable)]:
            raise InputError(f"point {stray[0]:,} is listed, but the scan has {len(usable):,}")
        return np.intersect1d(known, np.array(budget.points, int))
    match budget.kind:
        case "all" | "field":
            return known
        case "per-object":
            if truth.instance is None:
                raise InputError("per-object clicks need instance.npy or an `instance` field")
            known = known[truth.instance[known] >= 0]
            # Some data sets number the objects of each class separately.
            objects = truth.instance[known] * (truth.segment.max() + 1) + truth.segment[known]
            return np.sort(known[least_of_each(objects, random.random(len(known)))])
    wanted = budget.amount if budget.kind == "count" else max(len(usable) * budget.amount / 100, 1)
    return np.sort(random.choice(known, min(round(wanted), len(known)), replace=False))
