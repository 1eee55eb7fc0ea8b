"""A second opinion on a network's labels for a scene, whose errors it may have learnt by heart.

The scorer gives it, from the scene's clicks and from trees that have never seen the scene.
"""

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.method.collection.guesses import Guesses
from bound3d_ray.scene import UNLABELLED

# What a round may cost by the scorer's estimate, which ignores that the network agrees.
_PURITY_TO_SPEND, _SPILL_TO_SPEND = 0.007, 0.04


def vetted(proposed: Ints, stored: Ints, judged: Guesses, strays: Floats) -> Ints:
    """The `stored` labels that the network does not contradict, and the surest that both add."""
    is_contradicted = (proposed != UNLABELLED) & (proposed != stored) & (stored != UNLABELLED)
    label = np.where(is_contradicted, UNLABELLED, stored)
    if not (is_kept := label != UNLABELLED).any():
        return label
    agreed = np.flatnonzero((stored == UNLABELLED) & (proposed == judged.label) & (proposed >= 0))
    merit = judged.confidence * (1 - strays)
    agreed = agreed[np.argsort(-merit[agreed], kind="stable")]
    right = judged.confidence[is_kept].sum(dtype=np.float64)
    purity = (right + np.cumsum(judged.confidence[agreed], dtype=np.float64)) / (
        is_kept.sum() + np.arange(1, len(agreed) + 1)
    )
    is_too_dear = (purity < right / is_kept.sum() - _PURITY_TO_SPEND) | (
        np.cumsum(strays[agreed], dtype=np.float64) > _SPILL_TO_SPEND * strays.sum()
    )
    # By merit and not by count, since the nodes of one patch share theirs.
    added = agreed[merit[agreed] > merit[agreed[is_too_dear]].max(initial=0)]
    label[added] = proposed[added]
    return label
