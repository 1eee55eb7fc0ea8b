"""Small networks that turn evidence into calibrated chances. scripts/fit_scorer.py fits them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, as_type, kernel, library, precise

SHIPPED = Path(__file__).with_name("scorer.npz")
LAYERS = 3

_BLOCK = 256  # candidates whose hidden values stay in the fastest cache
_SUREST = 1e-4  # how near to 0 and 1 a chance may come


class Evidence(NamedTuple):
    """One entry for each candidate: a class that a patch may have. A patch's are consecutive."""

    patch: Ints
    label: Ints
    inputs: Floats  # (inputs, candidates); none of them names a class


@dataclass(frozen=True)
class Scorer:
    # `clicked0`, ... and `unclicked0`, ...: each layer as (outputs, inputs + 1), the bias last.
    # `node`: the weights of `node_terms`.
    weights: Mapping[str, Floats]

    def chances(self, network: str, evidence: Evidence) -> Floats:
        """A softmax over each patch's candidates, and over its having none of them."""
        layers = (self.weights[f"{network}{layer}"] for layer in range(LAYERS))
        odds = np.exp(precise(_logits(evidence.inputs, *layers)).clip(-30, 30))
        patch = evidence.patch - evidence.patch[:1]
        return (odds / (1 + np.bincount(patch, odds)[patch])).astype(np.float32)

    def node_confidence(self, chance: Floats, dissent: Floats, in_band: Floats) -> Floats:
        """A patch's errors gather at its rim, and most of all beside another class."""
        terms = zip(
            self.weights["node"].tolist(), node_terms(chance, dissent, in_band), strict=True
        )
        logit = sum(weight * term for weight, term in terms)
        return as_type((chance > 0) / (1 + library(chance).exp(-logit)), "float32")


def node_terms(chance: Floats, dissent: Floats, in_band: Floats) -> list[Floats]:
    """Arrays or tensors. `dissent` is the share of a node's neighbours that have another class."""
    chance, dissent, in_band = (
        precise(chance).clip(_SUREST, 1 - _SUREST),
        *map(precise, (dissent, in_band)),
    )
    logit = library(chance).log(chance / (1 - chance))
    return [in_band, 1 - in_band, dissent, logit * in_band, logit * (1 - in_band), logit * dissent]


@cache
def shipped_scorer() -> Scorer:
    with np.load(SHIPPED) as stored:
        return Scorer(dict(stored))


@kernel
def _logits(inputs: Floats, first: Floats, second: Floats, last: Floats) -> Floats:
    """Adds in a fixed order, which a BLAS with threads would not."""
    logits = np.empty(inputs.shape[1], np.float32)
    block = np.zeros((len(inputs), _BLOCK), np.float32)
    hidden = np.empty((len(first), _BLOCK), np.float32)
    deeper, out = np.empty((len(second), _BLOCK), np.float32), np.empty((1, _BLOCK), np.float32)
    for begin in range(0, len(logits), _BLOCK):
        size = min(_BLOCK, len(logits) - begin)
        for row in range(len(inputs)):
            source = inputs[row, begin : begin + size]
            for i in range(size):
                block[row, i] = source[i]
        _layer(block, first, np.float32(0), hidden)
        _layer(hidden, second, np.float32(0), deeper)
        _layer(deeper, last, np.float32(-np.inf), out)
        logits[begin : begin + size] = out[0, :size]
    return logits


@kernel
def _layer(values: Floats, weights: Floats, least: float, out: Floats) -> None:
    width = len(values)
    for unit in range(len(weights)):
        total, w = out[unit], weights[unit]
        total[:] = w[width]
        for k in range(0, width - 3, 4):  # four at once spare most loads and stores
            a, b, c, d = values[k], values[k + 1], values[k + 2], values[k + 3]
            wa, wb, wc, wd = w[k], w[k + 1], w[k + 2], w[k + 3]
            for i in range(_BLOCK):
                total[i] += (wa * a[i] + wb * b[i]) + (wc * c[i] + wd * d[i])
        for k in range(width - width % 4, width):
            a, wa = values[k], w[k]
            for i in range(_BLOCK):
                total[i] += wa * a[i]
        for i in range(_BLOCK):
            total[i] = max(total[i], least)
