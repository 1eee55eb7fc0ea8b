import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bound3d_ray.method.backends.claims import (
    COST_UNIT,
    SLOTS,
    UNREACHED,
    Claims,
    Sources,
    cost_of_confidence,
    no_claims,
    shares,
    whole_costs,
)
from bound3d_ray.method.backends.cpu.dijkstra import both_ways, dijkstra


@given(st.integers(0, 2**32), st.sampled_from([COST_UNIT, 8.0]), st.integers(0, 9))
def test_the_race_equals_all_shortest_paths_however_the_sources_arrive(seed, scale, split):
    random, count, classes = np.random.default_rng(seed), 25, 6
    first, second = random.integers(count, size=(2, 40), dtype=np.int32)
    cost = scale * random.integers(1, 4, 40)  # few values, so that many paths tie
    sources = Sources(
        *(random.integers(top, size=9, dtype=np.int32) for top in (count, classes, 4))
    )
    claims, routes = no_claims(np.empty(count)), both_ways(first, second, whole_costs(cost), count)
    for part in np.split(random.permutation(9), [split]):
        dijkstra(routes, Sources(*(column[part] for column in sources)), claims)

    path = np.where(np.eye(count), 0, np.inf)
    np.minimum.at(path, (first, second), whole_costs(cost))
    path = np.minimum(path, path.T)
    for via in range(count):
        path = np.minimum(path, path[:, via, None] + path[via])
    arrival = np.full((classes, count), np.inf)
    np.minimum.at(arrival, sources.label, path[sources.place] + sources.cost[:, None])
    best = np.argsort(arrival.T, kind="stable")[:, :SLOTS]
    expected = np.minimum(np.take_along_axis(arrival.T, best, 1), UNREACHED)
    np.testing.assert_array_equal(claims.cost, expected)
    np.testing.assert_array_equal(claims.label, np.where(expected < UNREACHED, best, -1))


def test_confidence_falls_with_a_rival_and_with_cost_alone():
    label = np.array([[0, -1, -1], [0, 1, -1], [0, -1, -1], [-1, -1, -1]])
    cost = np.array([[10, 0, 0], [10, 10, 0], [1 / COST_UNIT, 0, 0], [0, 0, 0]], int)
    claims = Claims(label, np.where(label < 0, UNREACHED, cost))
    np.testing.assert_allclose(shares(claims, 1.0)[:, 0], [1, 0.5, 0.5, 0], atol=1e-3)


def test_a_seeds_cost_gives_back_its_confidence():
    confidence, claims = np.array([0.3, 0.9, 0.99], np.float32), no_claims(np.empty(3))
    claims.label[:, 0], claims.cost[:, 0] = 0, cost_of_confidence(confidence, 2.0)
    np.testing.assert_allclose(shares(claims, 2.0)[:, 0], confidence, atol=1e-3)
