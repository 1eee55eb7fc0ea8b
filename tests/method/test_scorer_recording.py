"""The script that fits the scorer sees what the method asks of it."""

import numpy as np

from benchmarks.rooms import DEFAULTS, Room
from bound3d_ray import threads
from bound3d_ray.method.collection.scorer import shipped_scorer
from bound3d_ray.method.prepared import prepare_cloud
from bound3d_ray.synthetic.building import sample_building
from bound3d_ray.synthetic.furniture import CLASSES
from scripts.scorer_fitting.habits import Clicked
from scripts.scorer_fitting.recording import NodeRows, record_collection


def test_the_recorded_nodes_do_not_depend_on_blocks(monkeypatch):
    cloud, truth = sample_building(1, spacing=0.08)
    points = np.flatnonzero(truth.segment >= 0)[::500]
    clicks = points, truth.segment[points]
    room = Room("room", CLASSES, cloud, *prepare_cloud(cloud, DEFAULTS), truth, *clicks)

    def recorded():
        clicked, random = Clicked(*clicks, truth.segment), np.random.default_rng(0)
        rows = record_collection([room], [clicked], shipped_scorer(), 2, random)
        [nodes] = [row for row in rows if isinstance(row, NodeRows)]
        return nodes.terms, nodes.right

    whole = recorded()
    assert whole[1].mean() > 0.9
    monkeypatch.setattr(threads, "_BLOCK", 700)
    np.testing.assert_equal(recorded(), whole)
