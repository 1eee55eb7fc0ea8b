"""A scene's results do not depend on its threads."""

import numpy as np
import pytest

from bound3d_ray import threads
from bound3d_ray.method.backends.claims import Sources, no_claims
from bound3d_ray.method.backends.cpu import rays
from bound3d_ray.method.collection import judge
from bound3d_ray.method.collection.class_model import fit_class_model
from bound3d_ray.method.collection.examples import collect_examples
from bound3d_ray.method.prepared import prepare_cloud
from bound3d_ray.settings import RaySettings, Settings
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
    monkeypatch.setattr(threads, "_BLOCK", 700)
    with threads.using_threads(count):
        assert len(threads.spans(100)) == count
        np.testing.assert_equal(everything(), alone)


def test_rays_that_are_cast_at_once_share_no_node(monkeypatch):
    scene, settings = (
        prepare_cloud(sample_building(1, spacing=0.05)[0], Settings()),
        RaySettings(reach=0.6),
    )
    graph, boundaries = scene
    ground = (
        graph.coord,
        graph.neighbours,
        graph.spacing,
        boundaries.on_boundary,
        boundaries.blocked,
    )
    nodes = np.arange(0, len(graph.coord), 9, dtype=np.int32)
    seeds, cast, writes = Sources(nodes, nodes % 7, np.ones_like(nodes)), rays._cast, []

    def watched(*arguments):
        cast(*arguments[:-1], own := no_claims(graph.coord))
        writes[-1] += own.label[:, 0] >= 0

    def in_turn(*calls):
        writes.append(np.zeros(len(graph.coord), int))
        at_once.append(len([call() for call in calls]))

    at_once = []
    monkeypatch.setattr(rays, "_cast", watched)
    monkeypatch.setattr(rays, "together", in_turn)
    with threads.using_threads(2):
        rays.RayCaster(rays.Terrain(*ground), settings, 0)(seeds, no_claims(graph.coord))
    assert max(at_once) > 1
    assert [count.max() for count in writes] == [1, 1]
