"""Against the real MinkowskiEngine, where it is installed."""

import importlib.util

import pytest
import torch

from bound3d_ray.models.backbones import build_backbone
from bound3d_ray.segmenter import Segmenter
from tests.commands import train
from tests.models.test_convolution import random_cells

pytestmark = pytest.mark.skipif(
    not importlib.util.find_spec("MinkowskiEngine"), reason="MinkowskiEngine is optional"
)


@pytest.mark.parametrize("name", ["small", "minkunet14a", "minkunet18", "minkunet34c"])
def test_outputs_gradients_and_statistics_agree(name):
    cells = random_cells(0, 0.03, side=40, low=-23)
    ours, theirs = (build_backbone(name, 4, 5, engine) for engine in ("native", "minkowski"))
    theirs.load_state_dict(ours.state_dict())
    feat = torch.randn(len(cells), 4)
    torch.testing.assert_close(ours(feat, cells), theirs(feat, cells), rtol=0, atol=1e-3)

    ours.load_state_dict(theirs.state_dict())
    pull, results = torch.randn(len(cells), 5).double(), []
    for network in (ours.double(), theirs.double()):
        given = feat.double().requires_grad_()
        out = network(given, cells)
        out.backward(pull)
        gradients = {key: value.grad for key, value in network.named_parameters()}
        results.append(
            {"out": out, "feat": given.grad, **gradients, **dict(network.named_buffers())}
        )
    torch.testing.assert_close(*results, rtol=1e-7, atol=1e-8)


def test_a_model_trained_on_it_predicts_alike_on_both_engines(clean, scan, tmp_path):
    ran = train(clean, tmp_path, "--set", "model.engine=minkowski")
    assert ran.status == 0, ran.err
    ours, theirs = (
        Segmenter.load(str(tmp_path), "prediction.passes=1", *engine).predict(*scan[0])
        for engine in ([], ["model.engine=minkowski"])
    )
    assert (ours.label == theirs.label).mean() > 0.999
    assert ours.confidence == pytest.approx(theirs.confidence, abs=1e-4)
