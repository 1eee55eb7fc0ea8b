"""Optuna's Gaussian-process sampler, held to the settings that can be tried."""

from collections.abc import Callable
from typing import Any

import numpy as np
from optuna.samplers import GPSampler

from bound3d_ray.tuning.space import Values

RANDOM_TRIALS = 8  # before it learns from the scores
_CANDIDATES = 2048  # anywhere, and as many again around the best trial
_SPREADS = 0.03, 0.1, 0.2  # of the latter, as shares of each range
_CHOICES_REDRAWN = 0.25


class AllowedSampler(GPSampler):
    """Left to itself, it is drawn to conflicting settings, since it never learns about them."""

    def __init__(self, seed: int, allows: Callable[[Values], bool]) -> None:
        super().__init__(seed=seed, n_startup_trials=RANDOM_TRIALS)
        self._allows = allows

    def _optimize_acqf(self, acqf: Any, best_params: np.ndarray | None) -> np.ndarray:
        space, random = acqf.search_space, self._rng.rng
        points = space.sample_normalized_params(_CANDIDATES, rng=random)
        if best_params is not None:
            near = np.where(random.random(points.shape) < _CHOICES_REDRAWN, points, best_params)
            steps = random.normal(size=points.shape) * random.choice(_SPREADS, (_CANDIDATES, 1))
            ranges = space.continuous_indices
            near[:, ranges] = (best_params + steps).clip(0, 1)[:, ranges]
            points = np.concatenate([points, near])
        ranked = points[np.argsort(-acqf.eval_acqf_no_grad(points), kind="stable")]
        allowed = (
            candidate
            for candidate in ranked
            if self._allows(space.get_unnormalized_param(candidate))
        )
        return next(allowed, ranked[0])
