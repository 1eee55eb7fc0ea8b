"""What the pictures show of a scene, and in which colours."""

import numpy as np
import pytest
from cv2 import COLOR_RGB2Lab, cvtColor
from scipy.spatial.distance import pdist

from bound3d_ray.method.prepared import prepare_cloud
from bound3d_ray.render.palette import class_palette
from bound3d_ray.render.picture import at_nodes
from bound3d_ray.render.sight import both_sides
from bound3d_ray.scene import Cloud
from bound3d_ray.settings import Settings
from bound3d_ray.synthetic.building import sample_building
from bound3d_ray.synthetic.furniture import CLASSES


@pytest.mark.parametrize("storeys", [1, 3])
def test_each_storey_is_shown_without_its_ceiling_and_with_all_its_furniture(storeys):
    cloud, truth = sample_building(1, spacing=0.05)
    coord = np.vstack([cloud.coord + np.float32([0, 0, 3.1 * n]) for n in range(storeys)])
    graph, boundaries = prepare_cloud(Cloud(coord), Settings())
    name = np.array([*CLASSES, ""])[at_nodes(graph, np.tile(truth.segment, storeys))]
    from_top = storeys - 1 - at_nodes(graph, np.repeat(range(storeys), len(cloud.coord)))
    for sight in both_sides(graph, boundaries, 400, 300):
        nodes = np.arange(len(name))
        assert np.mean(sight.pixels(nodes)[:, 1] // 300 == from_top) > 0.99
        assert sight.shown[name == "ceiling"].mean() < 0.01
        assert 0.3 < sight.shown[name == "wall"].mean() < 0.7
        assert sight.shown[np.isin(name, ["table", "chair"])].mean() > 0.99
        for storey in range(storeys):
            assert sight.sees(nodes[(name == "floor") & (from_top == storey)]).mean() > 0.5


def test_twenty_five_classes_can_be_told_apart():
    lab = cvtColor(class_palette(range(25))[None] / np.float32(255), COLOR_RGB2Lab)[0]
    assert pdist(lab).min() > 20
