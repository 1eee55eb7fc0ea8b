"""Refits the scorer from BOUND3D_DATA and generated rooms, and replaces the shipped weights."""

import numpy as np

from bound3d_ray.method.collection.scorer import SHIPPED
from scripts.scorer_fitting.passes import fit_scorer
from scripts.scorer_fitting.rooms import read_rooms

weights = fit_scorer(read_rooms())[0].weights
np.savez(SHIPPED, **weights)
print(f"Wrote {sum(part.size for part in weights.values())} weights to {SHIPPED}")
