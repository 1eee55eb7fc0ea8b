"""A scene's results do not depend on its threads."""

import numpy as np
import pytest

from bound3d_ray import threads
from bound3d_ray.method.collection import judge
from bound3d_ray.method.collection.class_model import fit_class_model
from bound3d_ray.method.collection.examples import collect_examples
from bound3d_ray.method.prepared import prepare_cloud
from bound3d_ray.settings import Settings
from bound3d_ray.synthetic.building import sample_building
from bound3d_ray.synthetic.furniture import CLASSES


def everything():
    cloud, truth = sample_building(1, spacing=0.05)
    points = np.flatnonzero(truth.segment >= 0)[::700]
    scene, clicks = prepare_cloud(cloud, Settings()), (points, truth.segment[points], Settings())
    examples = collect_examples(*scene, scene.label(*clicks), CLASSES, 0)
    model = fit_class_model({"room": examples}, 0)
    labels = scene.label(*clicks, model=model.whole(CLASSES))
    return [scene.graph.neighbours, *scene.boundaries, *model.forest, *labels]


@pytest.mark.parametrize("count", [2, 5])
def test_threads_change_no_bit(monkeypatch, count):
    alone = everything()
    monkeypatch.setattr(threads, "LEAST_ROWS", 10)
    monkeypatch.setattr(judge, "_BLOCK", 300)
    with threads.using_threads(count):
        assert len(threads.spans(100)) == count
        np.testing.assert_equal(everything(), alone)
