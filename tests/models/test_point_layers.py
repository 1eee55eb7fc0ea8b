"""The layers of PTv2 and BAGNet against their equations, written out one point at a time."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import leaky_relu
from torch.testing import assert_close

from bound3d_ray.models import bagnet, boundary_points, point_sets
from bound3d_ray.models.backbones import Points, build_backbone
from bound3d_ray.models.bagnet import AttentionPooling, GraphAttention, Vertices
from bound3d_ray.models.boundary_points import boundary_strength, estimate_boundary
from bound3d_ray.models.point_sets import REACH, GridPool, PointSet, Unpool
from bound3d_ray.models.ptv2 import Block, GroupedVectorAttention, Stage
from bound3d_ray.models.set_abstraction import Grouping
from tests.shapes import sheet


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def scene(coord):
    coord = torch.as_tensor(coord, dtype=torch.float32)
    return PointSet(coord, torch.zeros(len(coord), dtype=torch.long))


def scattered(count=30):
    """With a repeated point, a repeated coordinate, and a pair that is out of the others' reach."""
    coord = 4 * torch.rand(count, 3)
    coord[1], coord[2, 0] = coord[0], coord[3, 0]
    coord[-2:] += 3 * REACH
    return scene(coord)


def used(layer):
    """Trained, as it were: no batch norm is the identity."""
    for name, value in layer.state_dict().items():
        if value.ndim == 1:
            value.uniform_(0.5, 1.5) if name.endswith("var") else value.normal_(0.5, 0.3)
    return layer.eval()


def assert_same_function(found, expected, layer, *inputs):
    assert_close(found, expected, rtol=1e-4, atol=1e-4)
    leaves, direction = [*layer.parameters(), *inputs], torch.randn_like(found)
    gradients = (torch.autograd.grad(out, leaves, direction) for out in (found, expected))
    assert_close(*gradients, rtol=1e-3, atol=1e-3)


def test_neighbours_are_the_nearest_of_the_own_scene_within_reach():
    coord, sizes = 20 * torch.rand(83, 3), torch.tensor([70, 1, 12])
    points = PointSet(coord, torch.tensor([0, 2, 3]).repeat_interleave(sizes))
    around = points.around(9)
    for i, (rows, absent) in enumerate(zip(around.rows, around.absent(), strict=True)):
        away = (coord - coord[i]).norm(dim=1).where(points.scene == points.scene[i], math.inf)
        assert rows[~absent].tolist() == [j for j in away.argsort()[:9] if away[j] <= REACH]
        assert_close(around.offset[i], coord[rows] - coord[i])
    assert around.absent().any()


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("compiled", [False, True])
def test_grouped_vector_attention(monkeypatch, training, compiled):
    monkeypatch.setattr(point_sets, "is_compiled_for", lambda _: compiled)
    points, layer = scattered(), used(GroupedVectorAttention(24, 5)).train(training)
    feat, around = torch.randn(30, 24, requires_grad=True), points.around(6)
    query, key, value = layer.query(feat), layer.key(feat), layer.value(feat)
    edges = [(i, j) for i, rows in enumerate(around.rows) for j in rows]
    offsets = torch.stack([points.coord[j] - points.coord[i] for i, j in edges])
    bias = layer.position_out(layer.position_in(offsets))
    relation = torch.stack([key[j] - query[i] for i, j in edges]) + bias
    score = layer.weigh_out(layer.weigh_norm(layer.weigh_in(relation)).relu())
    expected = []
    for i, rows in enumerate(around.rows.tolist()):
        distinct = [6 * i + slot for slot, j in enumerate(rows) if j not in rows[:slot]]
        weight = score[distinct].softmax(0).repeat_interleave(8, 1)
        expected.append(
            sum(w * (value[edges[e][1]] + bias[e]) for w, e in zip(weight, distinct, strict=True))
        )
    assert_same_function(layer(feat, around), torch.stack(expected), layer, feat)


def test_a_dropped_path_leaves_a_point_as_it_was_and_only_in_training():
    block, around = Block(Stage(1, 8, 4, 4, 1, 0), drop_path=0.3), scattered(2000).around(4)
    feat = torch.rand(2000, 8)
    assert (block(feat, around) == feat).all(1).float().mean() == pytest.approx(0.3, abs=0.04)
    assert not (block.eval()(feat, around) == feat).all(1).any()


def test_grid_pooling_and_unpooling():
    points = PointSet(6 * torch.rand(40, 3) - 3, torch.arange(40) // 25)
    layers = used(torch.nn.ModuleList([GridPool(4, 6), Unpool(6, 4, 5)]))
    (pool, unpool), feat = layers, torch.randn(40, 4, requires_grad=True)
    coarse, parent = points.pooled(2.5)
    cell = np.column_stack([points.scene, np.floor(points.coord.numpy() / 2.5)])
    expected = []
    for i in range(40):
        members = torch.from_numpy((cell == cell[i]).all(1))
        assert_close(coarse.coord[parent[i]], points.coord[members].mean(0) / 2.5)
        largest = pool.project(feat[members]).amax(0, keepdim=True)
        expected.append(unpool.coarse(largest) + unpool.fine(feat[i, None]))
    assert coarse.scene.tolist() == np.unique(cell, axis=0)[:, 0].tolist()
    found = unpool(pool(feat, parent, len(coarse.coord)), feat, parent)
    assert_same_function(found, torch.cat(expected), layers, feat)


def test_grouping_keeps_the_largest_response_to_a_neighbour():
    points, layer = scattered(), used(Grouping(6))
    feat, around = torch.randn(30, 6, requires_grad=True), points.around(5)
    joint = torch.cat([layer.of_feat.weight, layer.of_offset.weight], 1)
    largest = [
        torch.stack([joint @ torch.cat([feat[j], points.coord[j] - centre]) for j in rows]).amax(0)
        for centre, rows in zip(points.coord, around.rows, strict=True)
    ]
    expected = (feat + layer.after(torch.stack(largest))).relu()
    assert_same_function(layer(feat, points.coord, around.rows), expected, layer, feat)


@pytest.fixture
def in_small_parts(monkeypatch):
    monkeypatch.setitem(bagnet._VALUES_AT_ONCE, "cpu", 1)


@pytest.mark.usefixtures("in_small_parts")
@pytest.mark.parametrize("recomputed", [False, True])
def test_the_graph_layer_follows_equations_1_to_5(monkeypatch, recomputed):
    monkeypatch.setattr(bagnet, "_VALUES_KEPT", 0 if recomputed else 1 << 30)
    points, layer = scattered(70), GraphAttention(2, (5, 7))
    coord, place, feat = points.coord, torch.randn(70, 3), torch.randn(70, 2, requires_grad=True)
    rows, expected = points.nearest(4), []
    for i, *others in rows.tolist():
        weights = [(coord[i] - coord[j]).abs().clamp(min=bagnet.LEAST_GAP).log() for j in others]
        centre = layer.centre(torch.cat([(place[i] + sum(weights)) / 3, feat[i]]))
        scores, neighbours = [], []
        for j, weight in zip(others, weights, strict=True):
            neighbours.append(layer.neighbour(torch.cat([place[j] + weight, feat[j]])))
            fused = centre + neighbours[-1] - layer.edge(weight)
            scores.append(layer.score(leaky_relu(fused, 0.2)).exp())
        expected.append(sum(a / sum(scores) * p for a, p in zip(scores, neighbours, strict=True)))
    found = layer(Vertices(coord, place, feat), rows)
    assert_same_function(found, torch.stack(expected), layer, feat)


@pytest.mark.usefixtures("in_small_parts")
def test_attention_pooling_equals_the_maximum_of_the_whole_tensor():
    points, layer, place = scattered(200), AttentionPooling((4, 9)), torch.randn(200, 3)
    rows, vertices = points.nearest(5), Vertices(points.coord, place, place)
    whole = layer.encode(torch.cat([place[rows], points.coord[rows] - points.coord[:, None]], 2))
    assert whole.shape == (200, 5, 9)
    expected = whole.amax(0).amax(0)
    with torch.no_grad():
        assert_close(layer(vertices, rows), expected)
    assert_same_function(layer(vertices, rows), expected, layer)


def test_each_point_gets_its_own_branch_and_the_head_sees_their_concatenation():
    network = used(build_backbone("bagnet", 2, 3, graph_points="found"))
    coord = torch.cartesian_prod(*[torch.arange(4.0)] * 3) + torch.rand(64, 3)  # in cell order
    feat, marked, points = torch.randn(64, 2), torch.rand(64) < 0.3, scene(coord)
    centred, rows = coord - coord.mean(0), points.nearest(17)
    vertices = Vertices(coord, centred / centred.square().mean().sqrt(), feat)
    features = [
        network.graph(vertices, rows) * marked[:, None],
        network.pointwise(feat) * ~marked[:, None],
        network.context(feat, points),
        network.pooling(vertices, rows[:, :4]).expand(64, -1),
    ]
    maps = network.from_graph, network.from_pointwise, network.from_context, network.from_global
    expected = network.head(
        torch.cat(features, 1) @ torch.cat([layer.weight for layer in maps], 1).T
    )
    cells = torch.cat([points.scene[:, None], coord.long()], 1)
    assert_close(network.features(Points(feat, cells, coord, marked)), expected)


@pytest.fixture(scope="module")
def corner():
    """A floor and a wall of 24 by 24 cells that meet along the y axis."""
    coord = np.vstack(
        [sheet((1, 0, 0), (23, 0, 0), (0, 24, 0), 1), sheet((0, 0, 0), (0, 0, 24), (0, 24, 0), 1)]
    )
    return scene(coord + np.random.default_rng(0).normal(0, 0.02, coord.shape))


def test_boundary_strength_is_the_stronger_of_two_cues(corner):
    coord, rows = corner.coord.double().numpy(), corner.nearest(17).numpy()
    centre = coord[rows].mean(1)
    residual, axes = np.linalg.eigh([np.cov(coord[around].T, bias=True) for around in rows])
    normal, expected = [], []
    for i, around in enumerate(rows):  # of the flattest nearby plane that the point lies on
        misfit = [residual[j, 0] + ((coord[i] - centre[j]) @ axes[j, :, 0]) ** 2 for j in around]
        normal.append(axes[around[np.argmin(misfit)], :, 0])
    for i, around in enumerate(rows):
        bend = np.mean([1 - abs(normal[i] @ normal[j]) for j in around[1:7]])
        lean = math.dist(centre[i], coord[i]) / math.dist(coord[around[-1]], coord[i])
        expected.append(max(bend / boundary_points.BEND, lean / boundary_points.LEAN))
    found = boundary_strength(corner.coord, torch.from_numpy(rows[:, 1:]))
    assert found.numpy() == pytest.approx(expected, abs=0.01)


def test_creases_and_rims_are_boundary_up_to_the_share(corner):
    others, (x, y, z) = corner.nearest(17)[:, 1:], corner.coord.T
    marked, along = estimate_boundary(corner, others, 1.0), x + z
    inside = (y > 2.5) & (y < y.max() - 2.5)
    assert not marked[inside & (along > 2.5) & (along < along.max() - 2.5)].any()
    assert marked[y < y.min() + 0.5].float().mean() > 0.8
    assert all(marked[(along < 2) & ((y - at).abs() < 1)].any() for at in range(3, 21))
    few, strength = estimate_boundary(corner, others, 0.02), boundary_strength(corner.coord, others)
    assert few.sum() == math.ceil(0.02 * len(few)) < marked.sum()
    assert strength[few].min() > strength[~few].max()
