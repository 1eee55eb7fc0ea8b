import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bound3d_ray.method.backends.claims import Sources, no_claims
from bound3d_ray.method.backends.cpu.rays import RayCaster, Terrain, farthest_angles
from bound3d_ray.settings import RaySettings
from tests.shapes import distances, graph_of, nearest, sheet


def plane(spacing=0.03):
    return sheet((-1.5, -1.5, 0), (3, 0, 0), (0, 3, 0), spacing)


def ring(place, radius, width=0.04):
    return np.abs(np.linalg.norm(place[:, :2], axis=1) - radius) < width


def caster(graph, boundary, blocked=False, **settings):
    bits = np.packbits(np.broadcast_to(blocked, graph.neighbours.shape), 1, bitorder="little")
    return RayCaster(
        Terrain(graph.coord, graph.neighbours, graph.spacing, boundary, bits),
        RaySettings(**settings),
        0,
    )


def cast(graph, boundary, nodes, labels, **settings):
    claims = no_claims(boundary)
    seeds = Sources(*(np.array(column, np.int32) for column in (nodes, labels, [20] * len(nodes))))
    caster(graph, boundary, **settings)(seeds, claims)
    return claims


@given(st.integers(0, 2**32), st.integers(1, 50))
def test_each_pick_is_the_farthest_from_those_before(seed, count):
    directions = np.random.default_rng(seed).normal(size=(3, count))
    directions = (directions / np.linalg.norm(directions, axis=0)).astype(np.float32)
    chosen = np.zeros(12, np.int64)
    assert farthest_angles(directions, count, chosen) == min(count, 12)
    angles = np.arccos((directions.T.astype(float) @ directions).clip(-1, 1))
    for k in range(1, min(count, 12)):
        to_chosen = angles[:, chosen[:k]].min(1)
        assert to_chosen[chosen[k]] == pytest.approx(to_chosen.max(), abs=1e-3)


def test_farthest_angles_spread_where_random_rays_bunch():
    graph, place = graph_of(plane())
    boundary = ring(place, 1.0) | (np.linalg.norm(place - (1.2, 0, 0), axis=1) < 0.4)
    seed = np.array([nearest(place, (0, 0, 0))], np.int32)

    def widest_gap(sampling):
        ends = place[caster(graph, boundary, count=16, sampling=sampling).aim(seed)[0]]
        turn = np.sort(np.arctan2(ends[:, 1], ends[:, 0]))
        return np.diff(turn, append=turn[0] + 2 * np.pi).max()

    assert widest_gap("farthest") < np.radians(45) < widest_gap("random")


def test_the_harvest_is_the_rays_cylinder():
    graph, place = graph_of(plane(0.04))
    seed, end = nearest(place, (0, 0, 0)), nearest(place, (1.1, 0.5, 0))
    taken = cast(graph, np.arange(len(place)) == end, [seed], [0], count=1).label[:, 0] == 0
    length = np.linalg.norm(place[end] - place[seed])
    along = (place - place[seed]) @ (place[end] - place[seed]) / length
    aside = np.sqrt(np.maximum(((place - place[seed]) ** 2).sum(1) - along**2, 0))
    spacing = np.median(graph.spacing)
    assert taken[(along > 0) & (along < length - 0.1) & (aside < 1.2 * spacing)].all()
    assert not taken[(along < -1e-6) | (along > length - 0.05) | (aside > 1.7 * spacing)].any()


@pytest.mark.parametrize("spacing", [0.01, 0.04, 0.08])
def test_rays_stop_at_the_first_boundary_at_any_density(spacing):
    graph, place = graph_of(plane(spacing))
    width = max(spacing, 0.03)
    boundary = ring(place, 0.7, width) | ring(place, 1.3, width)
    taken = cast(graph, boundary, [nearest(place, (0, 0, 0))], [0], count=64).label[:, 0] == 0
    radius = np.linalg.norm(place, axis=1)
    assert taken[radius < 0.5].mean() > 0.95
    assert not taken[radius > 0.7].any()


def test_rays_cross_no_blocked_link_even_between_boundary_points():
    graph, place = graph_of(plane())
    beyond = place[:, 0] > 0.5
    blocked = beyond[:, None] != beyond[graph.neighbours]
    seed = [nearest(place, (0, 0, 0))]
    taken = cast(graph, ring(place, 1.2), seed, [0], blocked=blocked, count=64).label[:, 0] == 0
    assert place[taken, 0].max() == pytest.approx(0.45, abs=0.05)


def test_a_ray_across_a_void_is_dropped_whole():
    coord = plane()
    graph, place = graph_of(coord[np.abs(coord[:, 0] - 0.6) > 0.1])
    taken = (
        cast(graph, ring(place, 1.2), [nearest(place, (0, 0, 0))], [0], count=64).label[:, 0] == 0
    )
    assert taken[distances(place, np.array([[-0.4, 0, 0]]))[:, 0] < 0.15].mean() > 0.9
    assert not taken[(place[:, 0] > 0.25) & (np.abs(place[:, 1]) < 0.1)].any()
    assert not taken[place[:, 0] > 0.6].any()


def test_rival_seeds_share_the_ground_in_any_order():
    graph, place = graph_of(plane())
    nodes = [nearest(place, (x, 0, 0)) for x in (-0.4, 0.4, 0.0)]
    forward = cast(graph, ring(place, 1.2), nodes, [0, 1, 2])
    backward = cast(graph, ring(place, 1.2), nodes[::-1], [2, 1, 0])
    np.testing.assert_array_equal(forward, backward)
    assert forward.label[nodes, 0].tolist() == [0, 1, 2]
    assert (forward.label[:, 1] >= 0).any()
