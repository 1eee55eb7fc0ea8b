"""Turns a model's probability into the chance of being right in a room that it has not seen."""

import numpy as np

from bound3d_ray.arrays import Bools, Floats
from bound3d_ray.method.collection.scorer import node_terms

# Of `calibration_terms`. scripts/fit_calibration.py fits them.
WEIGHTS = (-1.207, -1.111, -0.897, 1.255, 1.722, -1.223, 2.013)


def calibration_terms(chance: Floats, dissent: Floats, in_band: Bools, agreement: float) -> Floats:
    """`agreement` is that of the model's forests."""
    return np.column_stack([*node_terms(chance, dissent, in_band), np.full(len(chance), agreement)])


def calibrated(terms: Floats) -> Floats:
    return (1 / (1 + np.exp(-(terms * WEIGHTS).sum(1)))).astype(np.float32)
