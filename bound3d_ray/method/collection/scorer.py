"""Small networks that turn evidence into calibrated chances. scripts/scorer_fitting fits them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints, as_type, kernel, library, precise
from bound3d_ray.threads import by_blocks

SHIPPED = Path(__file__).with_name("scorer.npz")

Network = Literal["clicked", "unclicked"]  # the kind of scene that it judges

_LAYERS = 3
_BLOCK = 256  # candidates whose hidden values stay in the fastest cache
_SUREST = 1e-4  # how near to 0 and 1 a chance may come


class Evidence(NamedTuple):
    """One entry for each candidate: a class that a patch may have. A patch's are consecutive."""

    patch: Ints
    label: Ints
    inputs: Floats  # (inputs, candidates); none of them names a class


@dataclass(frozen=True)
class Scorer:
    # For each network, `clicked0` and so on hold a layer as (outputs, inputs + 1), the bias last,
    # and `clicked_node` the weights of `node_terms`.
    weights: Mapping[str, Floats]

    def chances(self, network: Network, evidence: Evidence) -> tuple[Floats, Floats]:
        """For each candidate: that it is right, and that its patch is a stray.

        The first is a softmax over a patch's candidates and its having none of them. A stray is
        what annotators leave without any class, and the first assumes that the patch is none.
        """
        layers = (self.weights[f"{network}{layer}"] for layer in range(_LAYERS))
        odds, stray_odds = np.exp(precise(_logits(evidence.inputs, *layers)).clip(-30, 30))
        patch = evidence.patch - evidence.patch[:1]
        right = odds / (1 + np.bincount(patch, odds)[patch])
        return right.astype(np.float32), (stray_odds / (1 + stray_odds)).astype(np.float32)

    def node_confidence(
        self, network: Network, chance: Floats, dissent: Floats, in_band: Bools
    ) -> Floats:
        """A patch's errors gather at its rim, and most of all beside another class."""
        weights = self.weights[f"{network}_node"].tolist()

        def of_nodes(rows: slice) -> Floats:
            terms = node_terms(chance[rows], dissent[rows], in_band[rows])
            logit = sum(weight * term for weight, term in zip(weights, terms, strict=True))
            return as_type((chance[rows] > 0) / (1 + library(chance).exp(-logit)), "float32")

        return by_blocks(of_nodes, chance)


def node_terms(chance: Floats, dissent: Floats, in_band: Bools) -> list[Floats]:
    """Arrays or tensors. `dissent` is the share of a node's neighbours that have another class."""
    bounded, dissent, band = (
        precise(chance).clip(_SUREST, 1 - _SUREST),
        precise(dissent),
        precise(in_band),
    )
    logit = library(chance).log(bounded / (1 - bounded))
    return [band, 1 - band, dissent, logit * band, logit * (1 - band), logit * dissent]


@cache
def shipped_scorer() -> Scorer:
    with np.load(SHIPPED) as stored:
        return Scorer(dict(stored))


@kernel
def _logits(inputs: Floats, first: Floats, second: Floats, last: Floats) -> Floats:
    """Adds in a fixed order, which a BLAS with threads would not."""
    logits = np.empty((len(last), inputs.shape[1]), np.float32)
    block = np.zeros((len(inputs), _BLOCK), np.float32)
    hidden = np.empty((len(first), _BLOCK), np.float32)
    deeper, out = (
        np.empty((len(second), _BLOCK), np.float32),
        np.empty((len(last), _BLOCK), np.float32),
    )
    for begin in range(0, inputs.shape[1], _BLOCK):
        size = min(_BLOCK, inputs.shape[1] - begin)
        for row in range(len(inputs)):
            source = inputs[row, begin : begin + size]
            for i in range(size):
                block[row, i] = source[i]
        _layer(block, first, np.float32(0), hidden)
        _layer(hidden, second, np.float32(0), deeper)
        _layer(deeper, last, np.float32(-np.inf), out)
        for row in range(len(last)):
            for i in range(size):
                logits[row, begin + i] = out[row, i]
    return logits


@kernel
def _layer(values: Floats, weights: Floats, least: np.float32, out: Floats) -> None:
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
