"""Fits the scorer's weights to recorded evidence."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from scipy.special import expit
from torch.nn.functional import binary_cross_entropy_with_logits

from bound3d_ray.method.collection.scorer import Scorer
from scripts.scorer_fitting.recording import NodeRows, PatchRows, Rows

_HIDDEN = {"clicked": (26, 12), "unclicked": (12, 8)}
_STEPS = {"clicked": 16_000, "unclicked": 4800}
_BATCH = 512  # patches
# Both keep the network from telling the few rooms apart. The noise is in standard deviations.
_INPUT_NOISE, _WEIGHT_DECAY = 0.35, 0.15
_LEARNING_RATE, _ADJUSTING_RATE = 0.01, 0.001


def fit_weights(rows: Sequence[Rows], effort: float = 1, start: Scorer | None = None) -> Scorer:
    """Afresh, or by adjusting the weights of `start`, which stay where no row speaks of them."""
    torch.set_num_threads(1)
    weights = dict(start.weights) if start else {}
    for network, hidden in _HIDDEN.items():
        patches, nodes = (
            [row for row in rows if isinstance(row, kind) and row.network == network]
            for kind in (PatchRows, NodeRows)
        )
        if patches:
            names = [f"{network}{number}" for number in range(len(hidden) + 1)]
            before = [weights[name] for name in names] if start else []
            layers = _fit_network(patches, hidden, round(effort * _STEPS[network]), before)
            weights |= zip(names, layers, strict=True)
        if nodes:
            weights[f"{network}_node"] = fit_logistic(*_joined(nodes))
    return Scorer({name: np.ascontiguousarray(w, np.float32) for name, w in weights.items()})


def _joined(rows: Sequence[Rows]) -> list[np.ndarray]:
    """Their arrays, without the names that come first."""
    return [np.concatenate(column) for column in list(zip(*rows, strict=True))[2:]]


def _fit_network(
    rows: list[PatchRows], hidden: tuple[int, ...], steps: int, before: list[np.ndarray]
) -> list[np.ndarray]:
    inputs, right, candidates, stray, weight = _joined(rows)
    sample = inputs[:: len(inputs) // 50_000 + 1].astype(np.float64)
    mean, spread = sample.mean(0), sample.std(0)
    scale = np.where(spread > 1e-3, 1 / spread.clip(1e-3), 0)
    start, random = np.cumsum(candidates) - candidates, np.random.default_rng(0)
    torch.manual_seed(0)
    layers = torch.nn.ModuleList(
        torch.nn.Linear(*ends) for ends in pairwise((len(mean), *hidden, 2))
    )
    for layer, matrix in zip(layers, before, strict=False):
        weights, bias = matrix[:, :-1], matrix[:, -1]
        if layer is layers[0]:  # which is stored for inputs that are not standardised
            weights, bias = weights * spread, bias + weights @ mean
        layer.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(bias)})
    rate = _ADJUSTING_RATE if before else _LEARNING_RATE
    optimiser = torch.optim.AdamW(layers.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, steps, pct_start=0.1)
    times = torch.tensor(scale).float()
    # Drawing noise would take longer than the step, so each takes a stretch of one long draw.
    noise = _INPUT_NOISE * torch.randn(64 * _BATCH, len(mean)) - torch.tensor(mean * scale).float()
    for batch in random.choice(len(weight), (steps, _BATCH), p=weight / weight.sum(dtype=float)):
        count = candidates[batch]
        patch = np.repeat(np.arange(_BATCH), count)
        chosen = (start[batch] - np.cumsum(count) + count)[patch] + np.arange(len(patch))
        jitter = noise[random.integers(len(noise) - len(patch)) :][: len(patch)]
        values = torch.addcmul(jitter, torch.from_numpy(inputs.take(chosen, 0)).float(), times)
        for layer in layers[:-1]:
            values = layer(values).relu()
        truth = map(torch.from_numpy, (patch, right[chosen], stray[batch]))
        optimiser.zero_grad()
        _loss(layers[-1](values), *truth).backward()
        optimiser.step()
        schedule.step()
    found = [torch.column_stack([layer.weight, layer.bias]).detach().numpy() for layer in layers]
    found[0][:, :-1] *= scale
    found[0][:, -1] -= found[0][:, :-1] @ mean
    return found


def _loss(
    logits: torch.Tensor, patch: torch.Tensor, right: torch.Tensor, stray: torch.Tensor
) -> torch.Tensor:
    """Cross-entropy with each patch's true shares, which calibrates the chances."""
    logit, stray_logit = logits.clamp(max=30).unbind(1)
    total = torch.ones(_BATCH).index_add(0, patch, logit.exp())
    # Only the best candidate is asked about strays.
    lead = (logit.exp() / (total - 1 + 1e-9)[patch]).detach()
    of_strays = binary_cross_entropy_with_logits(stray_logit, stray[patch], lead, reduction="sum")
    return (total.log() @ (1 - stray) - logit @ right + of_strays) / _BATCH


def fit_logistic(terms: np.ndarray, right: np.ndarray) -> np.ndarray:
    """By Newton's method."""
    found = np.zeros(terms.shape[1])
    for _ in range(10):
        chance = expit(terms @ found)
        curvature = (terms.T * chance * (1 - chance)) @ terms + np.eye(len(found))
        found += np.linalg.solve(curvature, terms.T @ (right - chance) - found)
    return found
