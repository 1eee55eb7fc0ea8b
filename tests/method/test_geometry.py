import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from bound3d_ray.errors import InputError
from bound3d_ray.method.geometry.merging import (
    Borders,
    Regions,
    join_borders,
    mean_score,
    merge_regions,
)
from bound3d_ray.method.geometry.neighbours import nearest_neighbours, nearest_within
from bound3d_ray.method.geometry.normals import fit_planes, sharpen_normals
from tests.shapes import distances, floor_and_wall, graph_of, sheet

seeds = st.integers(0, 2**32)


def uneven_cloud(random, count):
    """Clumps of very different density, with repeated points."""
    points = random.normal(size=(count, 3)) * random.choice([0.01, 0.1, 1], (count, 1))
    return points[random.integers(count, size=count)].astype(np.float32)


@given(seeds, st.integers(1, 400), st.sampled_from([0.02, 0.3, 5.0]))
def test_neighbours_equal_brute_force(seed, count, first_radius):
    coord = uneven_cloud(np.random.default_rng(seed), count)
    table = nearest_neighbours(coord, 8, first_radius, 0.7)
    apart = distances(coord, coord)
    np.fill_diagonal(apart, np.inf)
    apart[apart > 0.7] = np.inf
    expected = np.sort(np.pad(apart, ((0, 0), (0, 8)), constant_values=np.inf))[:, :8]
    np.testing.assert_allclose(np.take_along_axis(apart, table, 1), expected, atol=1e-6)


@given(seeds, st.integers(0, 200), st.integers(0, 200))
def test_nearest_within_equals_brute_force(seed, queries, targets):
    coord = uneven_cloud(np.random.default_rng(seed), queries + targets + 1)
    asked, given_ = coord[:queries], coord[queries:-1]
    index, distance = nearest_within(asked, given_, 0.2)
    apart = distances(asked, given_)
    expected = apart.min(1, initial=np.inf)
    np.testing.assert_allclose(distance, np.where(expected < 0.2, expected, np.inf), atol=1e-6)
    np.testing.assert_allclose(
        apart[index >= 0, index[index >= 0]], expected[expected < 0.2], atol=1e-6
    )


def test_planes_equal_an_eigendecomposition():
    graph, _ = graph_of(sheet((0, 0, 0), (1, 0, 0.5), (0, 1, 0.2), noise=0.004))
    normal, centre, residual = fit_planes(graph.coord, graph.neighbours)
    members = graph.coord[np.column_stack([np.arange(len(normal)), graph.neighbours])].astype(float)
    spread = members - members.mean(1, keepdims=True)
    values, vectors = np.linalg.eigh(spread.transpose(0, 2, 1) @ spread / members.shape[1])
    np.testing.assert_allclose(centre, members.mean(1), atol=1e-6)
    np.testing.assert_allclose(residual, values[:, 0], rtol=1e-3)
    np.testing.assert_allclose(np.abs((normal * vectors[:, :, 0]).sum(1)), 1, atol=1e-5)


def test_normals_stay_sharp_at_a_crease():
    graph, place = graph_of(floor_and_wall()[0])
    planes = fit_planes(graph.coord, graph.neighbours)
    sharp = sharpen_normals(graph.coord, graph.neighbours, *planes)
    beside = (place[:, 2] < 0.001) & (place[:, 0] > 0.03) & (place[:, 0] < 0.06)
    assert np.abs(planes[0][beside, 2]).mean() < 0.99
    assert np.abs(sharp[beside, 2]).mean() > 0.999


@pytest.mark.parametrize("spacing", [0.04, 0.08, 0.15])
def test_spacing_is_measured(spacing):
    graph, _ = graph_of(sheet((0, 0, 0), (4, 0, 0), (0, 4, 0), spacing))
    assert np.median(graph.spacing) == pytest.approx(spacing, rel=0.1)


def test_a_node_is_the_mean_of_its_points():
    coord = sheet((5, 5, 0), (1, 0, 0), (0, 1, 1), 0.01)
    graph, place = graph_of(coord)
    for node in (0, 77, len(place) - 1):
        np.testing.assert_allclose(
            place[node], coord[graph.node_of_point == node].mean(0), atol=1e-4
        )
    assert np.abs(place[graph.node_of_point] - coord).max() < 0.03


@pytest.mark.parametrize("scale", [0.001, 39.37, 100, 1000])
def test_other_units_are_refused(scan, scale):
    with pytest.raises(InputError, match="not in metres"):
        graph_of(scan[0].coord * scale)


def test_survey_coordinates_that_float32_has_ruined_are_refused(scan):
    with pytest.raises(InputError, match="rounds positions to 0.031 m"):
        graph_of(scan[0].coord + np.float32(500_000))


@given(seeds)
def test_merging_stops_exactly_when_no_mean_border_is_weak(seed):
    random, count = np.random.default_rng(seed), 40
    first, second = random.integers(count, size=(2, 120), dtype=np.int32)
    length = random.uniform(1, 5, 120)
    sums = np.column_stack([length, length * random.uniform(0, 1, 120)]).astype(np.float32)
    borders = join_borders(Borders(first, second, sums), np.arange(count, dtype=np.int32), count)[0]
    size = random.choice([1, 30], count).astype(np.float32)
    values = random.normal(size=(count, 2)).astype(np.float32)
    merged = merge_regions(Regions(size, values), borders, mean_score, [0.2, 0.4])

    a, b = merged.region_of[borders.first], merged.region_of[borders.second]
    for border in np.flatnonzero(a != b):
        same = (np.minimum(a, b) == min(a[border], b[border])) & (
            np.maximum(a, b) == max(a[border], b[border])
        )
        length, weighted = borders.sums[same].sum(0)
        assert merged.level[border] == pytest.approx(weighted / length, rel=1e-4)
        assert merged.level[border] >= 0.4
    fell = (a == b) & (merged.level < 0.4)
    inner = coo_matrix(
        (np.ones(fell.sum()), (borders.first[fell], borders.second[fell])), (count, count)
    )
    assert connected_components(inner, directed=False)[0] == len(merged.regions.size)
    for region, mean in enumerate(merged.regions.mean):
        inside = merged.region_of == region
        np.testing.assert_allclose(mean, np.average(values[inside], 0, size[inside]), atol=1e-5)


@pytest.mark.parametrize("shape", ["chain", "star"])
def test_merging_takes_few_rounds_when_scores_tie(shape):
    count, rounds = 5000, []
    second = np.arange(1, count, dtype=np.int32)
    first = second - 1 if shape == "chain" else np.zeros_like(second)

    def tied(regions, borders):
        rounds.append(len(regions.size))
        return np.zeros(len(borders.first), np.float32)

    regions = Regions(np.ones(count, np.float32), np.zeros((count, 1), np.float32))
    merge_regions(regions, Borders(first, second, np.ones((count - 1, 1), np.float32)), tied, [1.0])
    assert rounds[-1] == 1
    assert len(rounds) < 50
