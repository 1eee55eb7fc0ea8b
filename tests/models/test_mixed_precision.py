"""In bfloat16, gradients that many rows add to must still be those of float32."""

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from bound3d_ray.models.backbones import build_backbone
from bound3d_ray.models.layers import gather
from bound3d_ray.models.settings import ModelSettings
from bound3d_ray.training.network import Network
from tests.models.test_backbones import box


class RoundedSums(TorchDispatchMode):
    """Lists the scattered sums in bfloat16. A GPU rounds after each term, which a CPU hides."""

    def __init__(self):
        super().__init__()
        self.scattered, self.rounded = 0, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if "index_add" in str(operation) or "scatter_add" in str(operation):
            _, axis, index, terms = args
            self.scattered += 1
            repeats = (
                index.sort(axis % index.dim()).values.diff(dim=axis % index.dim()) == 0
            ).any()
            if terms.dtype == torch.bfloat16 and repeats and terms.frac().any():  # counts are exact
                self.rounded.append((str(operation), tuple(terms.shape)))
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("name", ["bagnet", "ptv2", "small"])
def test_no_backbone_adds_rows_up_in_bfloat16(name):
    torch.manual_seed(0)
    network = build_backbone(name, 4, 3)
    with torch.autocast("cpu", torch.bfloat16):
        features = network.features(box(0, 12)).float()
    with RoundedSums() as sums:
        features.backward(torch.randn_like(features))
    assert sums.scattered
    assert sums.rounded == []


def test_gathering_keeps_the_precision_of_its_values():
    values = torch.ones((2, 4), dtype=torch.bfloat16, requires_grad=True)
    assert gather(values, torch.tensor([0, 0, 1])).dtype == torch.bfloat16


def test_a_weight_that_serves_many_runs_of_rows_gets_its_whole_gradient(monkeypatch):
    network = Network(ModelSettings(backbone="bagnet", precision="bfloat16"), 2)
    final = network.backbone.final.kernel
    layer, runs = torch.nn.Linear(1, len(final)), torch.ones(1000, 1, 1)
    monkeypatch.setattr(network.backbone, "features", lambda _: torch.cat([*map(layer, runs)]))
    network([np.arange(len(runs))] * 5)[0].sum().backward()
    torch.testing.assert_close(layer.weight.grad[:, 0], 1000 * final.sum(1), rtol=0.01, atol=0)
