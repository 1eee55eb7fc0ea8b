"""A round in which a network's confidence offers the seeds and filters the labels."""

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.config.training import RelabelSettings
from bound3d_ray.method.backends.claims import Sources
from bound3d_ray.method.propagation.propagator import Propagator
from bound3d_ray.method.propagation.regions import trusted
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.training.vetting import vetted

_SUREST_SEED = 0.98  # so that a click outranks any seed
_DOUBT = 0.02  # bounds the odds of the surest claim
_TINY = 1e-30
_FURTHER_ADVANCES = 2  # which add the class model and the likeness


def guided_round(
    propagator: Propagator, probability: Floats, stored: Ints, settings: RelabelSettings
) -> tuple[Ints, Floats]:
    """Each node's label and confidence, from the network's `probability` (M, classes).

    Every round sets out from the clicks and the `stored` labels again, so a wrong seed lasts no
    longer than the network's belief in it.
    """
    propagator.advance(propagator.clicks)
    for _ in range(_FURTHER_ADVANCES):
        judged = propagator.advance(Sources(*(column[:0] for column in propagator.clicks)))
    strays = propagator.strays()
    belief = _with_claims(probability, *propagator.candidates(), settings.click_weight)
    best, confidence = belief.argmax(1).astype(np.int32), belief.max(1)

    offered = confidence * np.isin(best, propagator.clicks.label)
    seeds = propagator.new_seeds(offered, settings)
    propagator.advance(
        propagator.seeds(seeds, best, confidence.clip(max=_SUREST_SEED)), contest=True
    )
    confidence *= (propagator.candidates()[0] == best[:, None]).any(1)
    proposed = np.where(trusted(confidence, propagator.in_band, settings), best, UNLABELLED)
    if strays is None:
        return proposed, confidence
    label = vetted(proposed, stored, judged, strays)
    return label, judged.reported(label != UNLABELLED)


def _with_claims(probability: Floats, claimed: Ints, share: Floats, weight: float) -> Floats:
    """Adds each claim's odds, as far as the node looks like the others that its class claims.

    Judged by plain probability, a class that the network has yet to learn would lose its labels.
    """
    nodes, claimed = np.arange(len(claimed)), claimed.clip(0)  # an empty slot has no share
    odds, predicted = share / (1 + _DOUBT - share), probability[nodes[:, None], claimed]
    seen, total = (np.bincount(claimed.ravel(), part.ravel()) for part in (odds * predicted, odds))
    typical = (seen / total.clip(_TINY)).clip(_TINY)
    belief, support = (
        probability.copy(),
        weight * odds * np.minimum(predicted / typical[claimed], 1),
    )
    for label, added in zip(claimed.T, support.T, strict=True):
        belief[nodes, label] += added
    return belief / belief.sum(1, keepdims=True)
