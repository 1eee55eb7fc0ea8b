"""The PADC loss against its formulas, point by point."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import jensenshannon

from bound3d_ray.config.training import LossSettings
from bound3d_ray.training.loss import Logits, Targets, loss_terms, total_loss

ALL_ON = LossSettings(uniform=0.5, distance_slope=-0.6)
TERMS = ["click", "auxiliary", "boundary", "core_leak", "uniform", "consistency"]


def example(seed):
    torch.manual_seed(seed)
    logits = Logits(*(3 * torch.randn(3, 60, 4, dtype=torch.float64)).requires_grad_())
    label, depth = torch.randint(-1, 4, (60,)), torch.rand(60, dtype=torch.float64)
    depth[torch.rand(60) < 0.4] = math.inf
    return logits, Targets(label, (torch.rand(60) < 0.2) & (label >= 0), depth), torch.rand(4) + 1


@pytest.mark.parametrize("seed", range(4))
def test_each_term_follows_its_formula(seed):
    logits, targets, class_weights = example(seed)
    strong, weak, auxiliary = (part.softmax(1).detach().numpy() for part in logits)
    label, clicked, depth = (part.numpy() for part in targets)

    def cross_entropy(probability, chosen, weight=lambda _: 1):
        points = [i for i in range(60) if chosen[i] and label[i] >= 0]
        weights = [weight(i) * float(class_weights[label[i]]) for i in points]
        return np.average([-math.log(probability[i, label[i]]) for i in points], weights=weights)

    expected = {
        "click": (cross_entropy(strong, clicked) + cross_entropy(weak, clicked)) / 2,
        "auxiliary": cross_entropy(auxiliary, depth > 1),
        "boundary": cross_entropy(strong, depth <= 1, lambda i: 1 - 0.6 * depth[i]),
        "core_leak": cross_entropy(strong, depth > 1),
        "uniform": cross_entropy(strong, label >= 0),
        "consistency": np.mean(jensenshannon(strong, weak, axis=1)[~clicked] ** 2),
    }
    terms = loss_terms(logits, targets, class_weights, ALL_ON)
    assert {name: term.item() for name, term in terms.items()} == pytest.approx(expected)
    weights = {name: getattr(ALL_ON, name) for name in TERMS}
    weights["consistency"] /= 4
    total = total_loss(terms, ALL_ON, progress=ALL_ON.ramp / 4).item()
    assert total == pytest.approx(sum(weights[name] * expected[name] for name in TERMS))


@pytest.mark.parametrize("name", TERMS)
def test_a_term_can_be_switched_off(name):
    assert loss_terms(*example(0), replace(ALL_ON, **{name: 0})).keys() == set(TERMS) - {name}


def test_a_batch_without_labels_gives_zero_and_finite_gradients():
    logits, targets, class_weights = example(0)
    nothing = Targets(torch.full((60,), -1), torch.zeros(60, dtype=torch.bool), targets.depth)
    settings = replace(ALL_ON, consistency=0)
    loss = total_loss(loss_terms(logits, nothing, class_weights, settings), settings, 1)
    assert loss == 0
    assert not torch.stack(torch.autograd.grad(loss, logits)).any()
