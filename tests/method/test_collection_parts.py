"""The kernels beneath the class model and the scorer, against plain NumPy and SciPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.special import expit, softmax

from bound3d_ray.method.backends.claims import SLOTS, Sources
from bound3d_ray.method.collection.beliefs import WIDTH, Beliefs, Groups, group_beliefs, look_up
from bound3d_ray.method.collection.click_paths import link_costs, trace_clicks
from bound3d_ray.method.collection.forest import draw_by_weight, fit_forest, forest_votes
from bound3d_ray.method.collection.scorer import Evidence, Scorer, shipped_scorer
from scripts.scorer_fitting.networks import fit_weights
from scripts.scorer_fitting.recording import PatchRows

seeds = st.integers(0, 2**32)


def dense(beliefs, classes):
    table = np.zeros((len(beliefs.label), classes + 1))
    np.put_along_axis(table, beliefs.label, beliefs.value, 1)
    return table[:, :-1]


@given(seeds)
def test_groups_keep_the_likeliest_classes_of_their_means(seed):
    random, rows, classes = np.random.default_rng(seed), 30, 9
    label = np.int32([random.permutation(classes + 1)[:WIDTH] - 1 for _ in range(rows)])
    beliefs = Beliefs(label, np.float32(random.random(label.shape) * (label >= 0)))
    mix = sparse.random_array((12, rows), density=0.1, format="csr", dtype="f", random_state=random)
    found = group_beliefs(beliefs, Groups(mix.indptr, mix.indices, mix.data), classes)
    expected = mix @ dense(beliefs, classes)
    np.testing.assert_allclose(found.value, -np.sort(-expected)[:, :WIDTH], atol=1e-6)
    kept = dense(found, classes)
    np.testing.assert_allclose(kept, expected * (kept > 0), atol=1e-6)

    asked, each = random.integers(classes, size=12, dtype=np.int32), np.arange(12, dtype=np.int32)
    value, rival = look_up(found, each, asked)
    np.testing.assert_array_equal(value, kept[each, asked])
    kept[each, asked] = 0
    np.testing.assert_array_equal(rival, kept.max(1))


@given(seeds)
def test_draws_follow_the_weights(seed):
    weight = np.random.default_rng(seed).random(40) ** 3 * (np.arange(40) % 5 > 0)
    rows, times = draw_by_weight(np.cumsum(weight), 1000, seed)
    counts = np.bincount(rows, times, len(weight))
    assert counts.sum() == 1000
    assert not counts[weight == 0].any()
    assert np.abs(counts - 1000 * weight / weight.sum()).max() < 2


def test_a_forest_learns_a_rule_that_no_single_feature_shows():
    features = np.random.default_rng(0).integers(256, size=(6000, 5), dtype=np.uint8)
    label = np.int32((features[:, 0] > 127) ^ (features[:, 3] > 127))
    taught = features[:4000], label[:4000], np.ones(4000), np.zeros(4000, int)
    nodes, roots = fit_forest(*taught, trees=16, draws=4000, seed=0)
    votes = forest_votes(nodes, roots[0], features, 2)
    assert (votes.label[:, 0] == label)[4000:].mean() > 0.95
    np.testing.assert_allclose(votes.value.sum(1), 1)


@given(seeds)
def test_paths_lead_back_to_the_cheapest_click_of_their_class(seed):
    random, count = np.random.default_rng(seed), 40
    links = np.int32(np.nonzero(np.triu(random.random((count, count)) < 0.08, 1)))
    patches = SimpleNamespace(
        area=random.uniform(0.1, 1, count).astype("f"),
        centre=random.random((count, 3), "f"),
        first=links[0].copy(),
        second=links[1].copy(),
        cost=random.random(links.shape[1], "f"),
    )
    clicks = Sources(*(random.integers(top, size=9, dtype=np.int32) for top in (count, 5, 900)))
    paths, cost = trace_clicks(patches, clicks), link_costs(patches)
    graph = sparse.csr_array((cost, links), (count, count), float)
    total = dijkstra(graph, False, clicks.place) + clicks.cost[:, None]
    by_class = np.array([total[clicks.label == c].min(0, initial=np.inf) for c in range(5)])
    reached = paths.claims.label >= 0
    np.testing.assert_array_equal(
        np.where(reached, paths.claims.cost, np.inf), np.sort(by_class, 0)[:SLOTS].T
    )
    click, patch = paths.click[reached], np.nonzero(reached)[0]
    np.testing.assert_array_equal(clicks.label[click], paths.claims.label[reached])
    np.testing.assert_array_equal(total[click, patch], paths.claims.cost[reached])
    for number in np.unique(click):
        area = patches.area[patch[click == number]].sum()
        assert paths.passed[reached][click == number].max() == pytest.approx(area, rel=1e-5)


def test_the_scorer_is_a_softmax_over_each_patchs_candidates_and_none():
    random, weights = np.random.default_rng(0), shipped_scorer().weights
    patch = np.repeat(np.arange(100, 400, dtype=np.int32), random.integers(1, 4, 300))
    values = inputs = random.random((weights["clicked0"].shape[1] - 1, len(patch)), "f") / 2
    for layer in range(3):
        matrix = weights[f"clicked{layer}"].astype(float)
        values = matrix[:, :-1] @ (values.clip(0) if layer else values) + matrix[:, -1:]
    right, stray = Scorer(weights).chances("clicked", Evidence(patch, patch * 0, inputs))
    expected = [softmax([*values[0, patch == number], 0])[:-1] for number in range(100, 400)]
    np.testing.assert_allclose(right, np.concatenate(expected), rtol=1e-3, atol=1e-9)
    np.testing.assert_allclose(stray, expit(values[1]), rtol=1e-3, atol=1e-9)


def test_fitting_recovers_known_chances():
    random, count = np.random.default_rng(0), 20_000
    kind = random.integers(2, size=count)
    stray = random.random(count) < np.where(kind, 0.1, 0.4)
    right = ~stray & (random.random(count) < np.where(kind, 0.9, 0.3))
    inputs, one = np.tile(100.0 + 20 * kind[:, None], 8).astype("f2"), np.ones(count, int)
    rows = PatchRows("", "unclicked", inputs, right.astype("f"), one, stray.astype("f"), one * 1.0)
    asked = Evidence(np.int32([0, 1]), np.int32([0, 0]), np.tile(np.float32([100, 120]), (8, 1)))
    found = fit_weights([rows], 0.1).chances("unclicked", asked)
    np.testing.assert_allclose(found, [[0.3, 0.9], [0.4, 0.1]], atol=0.04)
