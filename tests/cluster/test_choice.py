"""Which jobs repay starting Ray."""

import pytest

from bound3d_ray.cluster.choice import _repays_ray
from bound3d_ray.cluster.costs import points_seconds


@pytest.mark.parametrize(
    ("scenes", "points", "cpus", "on_ray"),
    [
        (1, 20_000_000, 16, False),
        (28, 60_000, 16, False),
        (280, 60_000, 2, False),
        (280, 60_000, 16, True),
        (10_000, 1_900, 2, True),
    ],
)
def test_many_scenes_go_to_ray_however_small(scenes, points, cpus, on_ray):
    assert _repays_ray(cpus, [points_seconds(points)] * scenes) == on_ray
