"""Fits the scorer's weights to recorded evidence."""

from itertools import pairwise

import numpy as np
import torch
from scipy.special import expit

from bound3d_ray.method.collection.scorer import Scorer
from scripts.scorer_fitting.recording import NodeRows, PatchRows

HIDDEN = {"clicked": (36, 16), "unclicked": (12, 8)}
_STEPS = {"clicked": 3000, "unclicked": 1000}
_BATCH = 512  # patches
_INPUT_NOISE = 0.15  # standard deviations; it keeps the network from telling the rooms apart
_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 0.05


def fit_weights(rows: list[PatchRows | NodeRows], effort: float = 1) -> Scorer:
    torch.set_num_threads(1)
    weights = {}
    for network, hidden in HIDDEN.items():
        if chosen := [r for r in rows if isinstance(r, PatchRows) and r.network == network]:
            layers = _fit_network(chosen, hidden, round(effort * _STEPS[network]))
            weights |= {f"{network}{number}": layer for number, layer in enumerate(layers)}
    if nodes := [r for r in rows if isinstance(r, NodeRows) and len(r.right)]:
        weights["node"] = _fit_logistic(*map(np.concatenate, list(zip(*nodes, strict=True))[1:]))
    return Scorer({name: np.ascontiguousarray(w, np.float32) for name, w in weights.items()})


def _fit_network(rows: list[PatchRows], hidden: tuple[int, ...], steps: int) -> list[np.ndarray]:
    """Cross-entropy between the chances and each patch's true shares, which calibrates them."""
    inputs, right, candidates, weight = map(np.concatenate, list(zip(*rows, strict=True))[2:])
    sample = inputs[:: len(inputs) // 50_000 + 1].astype(np.float64)
    mean, spread = sample.mean(0), sample.std(0)
    scale = np.where(spread > 1e-3, 1 / spread.clip(1e-3), 0)
    start, random = np.cumsum(candidates) - candidates, np.random.default_rng(0)
    torch.manual_seed(0)
    layers = torch.nn.ModuleList(
        torch.nn.Linear(*ends) for ends in pairwise((len(mean), *hidden, 1))
    )
    optimiser = torch.optim.AdamW(layers.parameters(), weight_decay=_WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _LEARNING_RATE, steps, pct_start=0.1)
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
        logit = layers[-1](values)[:, 0].clamp(max=30)
        total = torch.ones(_BATCH).index_add(0, torch.from_numpy(patch), logit.exp())
        loss = total.log().sum() - logit @ torch.from_numpy(right[chosen])
        optimiser.zero_grad()
        (loss / _BATCH).backward()
        optimiser.step()
        schedule.step()
    found = [torch.column_stack([layer.weight, layer.bias]).detach().numpy() for layer in layers]
    found[0][:, :-1] *= scale
    found[0][:, -1] -= found[0][:, :-1] @ mean
    return found


def _fit_logistic(terms: np.ndarray, right: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """By Newton's method."""
    found = np.zeros(terms.shape[1])
    for _ in range(10):
        chance = expit(terms @ found)
        curvature = (terms.T * weight * chance * (1 - chance)) @ terms + np.eye(len(found))
        found += np.linalg.solve(curvature, terms.T @ (weight * (right - chance)) - found)
    return found
