"""The position-aware divide-and-conquer (PADC) loss."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from bound3d_ray.config.training import LossSettings
from bound3d_ray.scene import UNLABELLED


class Logits(NamedTuple):
    """(N, classes) each, for the same points."""

    strong: Tensor
    weak: Tensor | None
    auxiliary: Tensor | None  # of the weak view


class Targets(NamedTuple):
    label: Tensor
    clicked: Tensor
    depth: Tensor  # distance to a boundary over the boundary region's radius; infinite in the core


def loss_terms(
    logits: Logits, targets: Targets, class_weights: Tensor, settings: LossSettings
) -> dict[str, Tensor]:
    """The terms that are switched on, unweighted, under the names of their weights."""
    label, clicked, depth = targets
    known, in_core = label != UNLABELLED, depth.isinf()
    label = label.clamp(min=0)
    weight = class_weights[label] * known

    def cross_entropy(log_probability: Tensor, counted: Tensor) -> Tensor:
        return _mean(-log_probability.gather(1, label[:, None])[:, 0], weight * counted)

    strong = logits.strong.log_softmax(1)
    weak = None if logits.weak is None else logits.weak.log_softmax(1)
    terms = {}
    if settings.click:
        views = [view for view in (strong, weak) if view is not None]
        terms["click"] = torch.stack([cross_entropy(view, clicked) for view in views]).mean()
    if settings.auxiliary and logits.auxiliary is not None:
        terms["auxiliary"] = cross_entropy(logits.auxiliary.log_softmax(1), in_core)
    if settings.boundary:
        by_distance = 1 + settings.distance_slope * depth.clamp(max=1)
        terms["boundary"] = cross_entropy(strong, by_distance * ~in_core)
    if settings.core_leak:
        terms["core_leak"] = cross_entropy(strong, in_core)
    if settings.uniform:
        terms["uniform"] = cross_entropy(strong, known)
    if settings.consistency and weak is not None:
        terms["consistency"] = _mean(jensen_shannon(strong, weak), (~clicked).float())
    return terms


def total_loss(terms: dict[str, Tensor], settings: LossSettings, progress: float) -> Tensor:
    ramped = {"consistency": min(progress / settings.ramp, 1) if settings.ramp else 1}
    weighted = (getattr(settings, name) * ramped.get(name, 1) * terms[name] for name in terms)
    return torch.stack(list(weighted)).sum()


def jensen_shannon(first: Tensor, second: Tensor) -> Tensor:
    """Row by row, between two sets of log probabilities."""
    middle = torch.logaddexp(first, second) - math.log(2)
    return (first.exp() * (first - middle) + second.exp() * (second - middle)).sum(1) / 2


def class_weights(counts: Tensor, balance: float) -> Tensor:
    """From the points that the labels give each class. The floor keeps a stray class in bounds."""
    return (counts / counts.sum().clamp(min=1)).clamp(min=0.05 / len(counts)) ** -balance


def _mean(values: Tensor, weight: Tensor) -> Tensor:
    """Zero, yet still part of the graph, where nothing has weight: every worker must reduce."""
    return (values * weight).sum() / weight.sum().clamp(min=1e-12)
