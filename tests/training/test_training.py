"""Crops, the trainer, tiles and a guided round, on arrays."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bound3d_ray.config.loading import load_config
from bound3d_ray.method.boundaries.find import find_boundaries
from bound3d_ray.method.collection.guesses import Guesses
from bound3d_ray.method.geometry.graph import build_graph
from bound3d_ray.method.propagation.propagator import Propagator
from bound3d_ray.scene import UNLABELLED, Origin
from bound3d_ray.training.augment import crop, make_batch, strong_view
from bound3d_ray.training.guided_round import guided_round
from bound3d_ray.training.inputs import Sample, Surface, describe, voxelise
from bound3d_ray.training.network import Network
from bound3d_ray.training.tiles import cut_tiles
from bound3d_ray.training.trainer import Trainer
from bound3d_ray.training.vetting import vetted
from tests.shapes import distances, sheet

CPU = torch.device("cpu")


def settings(*overrides):
    return load_config(None, ["training.crop_points=2000", *overrides])


@pytest.fixture(scope="module")
def panels():
    """Three panels of one colour each, too far apart for any label to cross; two have a click."""
    parts = [sheet((4 * n, 0, n), (1.5, 0, 0), (0, 1.5, 0), 0.04) for n in range(3)]
    panel = np.repeat(np.arange(3, dtype=np.int32), [len(part) for part in parts])
    graph = build_graph(
        np.vstack(parts), (200 * np.eye(3, dtype=np.uint8))[panel], settings().cloud
    )
    points = np.array([np.flatnonzero(panel == n)[700] for n in (0, 1)])
    of_node = np.empty(len(graph.coord), np.int32)
    of_node[graph.node_of_point] = panel
    return graph, find_boundaries(graph, (), settings()), points, of_node


@pytest.fixture(scope="module")
def sample(panels):
    graph, boundaries, points, panel = panels
    origin = np.full(len(panel), Origin.FILL)
    origin[graph.node_of_point[points]] = Origin.CLICK
    return Sample(describe(graph, boundaries, True), panel, None, origin, None, boundaries.distance)


@given(st.integers(0, 999))
def test_a_crop_is_bounded_and_holds_a_click(seed):
    random = np.random.default_rng(seed)
    coord, clicked = random.uniform(0, 50, (3000, 3)), np.arange(3000) == seed
    rows = crop(coord, clicked, 100, random)
    assert len(set(rows)) == 100
    assert seed in rows


def test_a_scene_without_clicks_is_cropped_too():
    random = np.random.default_rng(0)
    assert len(set(crop(random.uniform(0, 50, (300, 3)), np.zeros(300, bool), 100, random))) == 100


def test_each_scored_point_keeps_the_features_of_its_own_patch(sample):
    regions = sample.surface.regions
    numbered = sample._replace(label=np.arange(len(regions.patch)))
    chosen = settings("augment.colour_drop=0")
    batch = make_batch([numbered, numbered], chosen, np.random.default_rng(0))
    found = batch.voxels.regions.features[batch.voxels.regions.of_point]
    assert (found == np.tile(regions.features[regions.patch[batch.label]], (2, 1))).all()


def test_dropping_the_colour_gives_the_features_of_a_scan_without_any(panels):
    graph, boundaries = panels[:2]
    grey = replace(graph, colour=np.full_like(graph.colour, 0.5))
    found, expected = describe(graph, boundaries, False), describe(grey, boundaries, True)
    assert (found.regions.features == expected.regions.features).all()


def test_each_class_inherits_its_own_output(sample):
    earlier, later = (Network(settings().model, count, regions=True).eval() for count in (3, 4))
    later.inherit(earlier.weights(), ["wall", "Floor", "none"], ["floor", "door", "wall", "none"])
    before, after = (net(voxelise(sample.surface, 0.2))[0] for net in (earlier, later))
    torch.testing.assert_close(after[:, [2, 0, 3]], before)


@given(st.integers(0, 999))
def test_a_round_adds_only_what_the_scorer_agrees_to_and_can_afford(seed):
    random = np.random.default_rng(seed)
    best, confidence = random.integers(3, size=2000), random.random(2000) ** 0.3
    strays, stored = random.random(2000) ** 8, np.where(confidence > 0.8, best, UNLABELLED)
    proposed = np.where(random.random(2000) < 0.8, best, random.integers(-1, 3, 2000))
    label = vetted(proposed, stored, Guesses(best, confidence, confidence), strays)
    kept = (stored >= 0) & np.isin(proposed - stored, [0]) | (stored >= 0) & (proposed < 0)
    added = (label >= 0) & (stored < 0)
    assert ((label >= 0) == kept | added).all()
    assert added.any()
    assert (label[added] == best[added]).all()
    assert (label[added] == proposed[added]).all()
    assert confidence[kept | added].mean() >= confidence[kept].mean() - 0.01
    assert strays[added].sum() <= 0.05 * strays.sum()


@pytest.mark.parametrize("seed", range(5))
def test_both_views_score_the_same_points_and_a_click(sample, seed):
    plain = settings("augment.colour=0", "augment.colour_drop=0")
    batch = make_batch([sample, sample], plain, np.random.default_rng(seed))
    colours = [sample.surface.colour[sample.label == n][0] for n in range(3)]
    strong, weak = batch.voxels.of_point.reshape(2, -1)
    for view in (strong, weak):
        assert batch.voxels.feat[view, :3] == pytest.approx(np.take(colours, batch.label, 0), 1e-4)
    assert set(batch.voxels.cells[strong, 0]) == {0, 1}
    assert set(batch.voxels.cells[weak, 0]) == {2, 3}
    assert set(batch.voxels.cells[strong[batch.clicked], 0]) == {0, 1}


@given(st.integers(0, 999))
def test_normals_turn_with_their_surface(seed):
    coord = sheet((0, 0, 0), (1, 1, 0), (0, 0, 1), 0.2).astype(np.float32)
    normal = np.tile(np.float32([0.707, -0.707, 0]), (len(coord), 1))
    wall = Surface(coord, 0 * coord, normal, coord[:, 0], coord[:, 0] > 0)
    seen = strong_view(wall, settings("augment.stretch=0").augment, np.random.default_rng(seed))
    assert np.ptp((seen.coord * seen.normal).sum(1)) < 0.1
    assert not seen.colour.any()


def test_voxels_hold_the_mean_of_their_points(sample):
    voxels = voxelise(sample.surface._replace(structure=sample.surface.coord[:, 0].copy()), 0.25)
    cells = np.floor(sample.surface.coord / np.float32(0.25))
    assert (voxels.cells[voxels.of_point, 1:] == cells).all()
    assert len(voxels.cells) == len(np.unique(cells, axis=0))
    total = np.bincount(voxels.of_point, sample.surface.coord[:, 0])
    assert voxels.feat[:, 7] == pytest.approx(total / np.bincount(voxels.of_point), abs=1e-4)


def learn(trainer, sample, chosen, steps):
    for step in steps:
        trainer.step(make_batch([sample], chosen, np.random.default_rng(step)), step)
    return trainer.state()


@pytest.mark.parametrize("stopped", [True, False])
def test_the_auxiliary_head_reaches_the_backbone_only_without_the_stop(sample, stopped):
    networks = []
    for weight in (1, 50):
        chosen = settings(f"loss.auxiliary={weight}", f"loss.stop_gradient={stopped}")
        trainer = Trainer(chosen, [1, 1, 1], 10, CPU)
        learn(trainer, sample, chosen, [0])
        networks.append(trainer.network)
    stems = (network.backbone.conv0p1s1.kernel.grad for network in networks)
    assert torch.equal(*stems) == stopped
    first, second = (network.auxiliary.weight.grad for network in networks)
    assert first.any()
    torch.testing.assert_close(50 * first, second)


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_a_restored_learner_goes_on_as_if_never_stopped(sample, optimizer):
    chosen = settings(f"training.optimizer={optimizer}", "training.averaging=0.5")
    whole, first, second = (Trainer(chosen, [5, 1, 9], 8, CPU) for _ in range(3))
    second.restore(learn(first, sample, chosen, range(6)))
    resumed, expected = (
        learn(second, sample, chosen, [6, 7]),
        learn(whole, sample, chosen, range(8)),
    )
    torch.testing.assert_close(resumed, expected, rtol=0, atol=0)


@given(st.integers(0, 999), st.sampled_from([0.1, 3, 30]), st.sampled_from([0, 0.5]))
def test_tiles_are_bounded_and_own_each_point_once(seed, size, overlap):
    coord = np.random.default_rng(seed).uniform(0, [size, size, 0.1], (900, 3))
    tiles = list(cut_tiles(coord, 200, overlap))
    assert max(len(tile.rows) for tile in tiles) <= 200
    assert sorted(np.concatenate([rows[is_inner] for rows, is_inner in tiles])) == list(range(900))
    assert len(tiles) <= 32
    for rows, is_inner in tiles:
        near = np.flatnonzero(distances(coord, coord[rows[is_inner]]).min(1) <= overlap)
        assert set(near) <= set(rows) or len(rows) == 200


def guided(panels, believed, sure, *overrides):
    """The network gives panel n the class `believed[n]`, with the probability `sure`."""
    graph, boundaries, points, panel = panels
    probability = np.where(np.eye(3)[np.take(believed, panel)], sure, (1 - sure) / 2)
    chosen = settings("fill.enabled=false", *overrides)
    propagator = Propagator(graph, boundaries, points, np.int32([0, 1]), chosen)
    in_band = np.isfinite(boundaries.distance)
    label, _ = guided_round(propagator, np.float32(probability), panel, chosen.relabel)
    return [set(label[panel == n]) - {UNLABELLED} for n in range(3)], label, in_band


def test_a_confident_network_seeds_what_no_click_reaches(panels):
    assert guided(panels, [0, 1, 0], 0.99)[0] == [{0}, {1}, {0}]
    assert guided(panels, [0, 1, 0], 0.99, "relabel.seed_threshold=1")[0][2] == set()


def test_a_class_that_nobody_clicked_in_the_scene_is_not_seeded(panels):
    assert guided(panels, [0, 1, 2], 0.99)[0] == [{0}, {1}, set()]


def test_the_networks_confidence_meets_two_thresholds(panels):
    thresholds = "relabel={click_weight: 0, boundary_threshold: 0.6, core_threshold: 0.8}"
    _, label, in_band = guided(panels, [0, 1, 0], 0.7, thresholds)
    clicked = panels[3] < 2
    assert 0 < in_band[clicked].mean() < 1
    assert (label != UNLABELLED).any()
    assert (in_band & clicked)[label != UNLABELLED].all()


def test_a_class_that_the_network_has_not_learnt_keeps_its_labels(panels):
    given = panels, [0, 0, 0], 0.999
    assert guided(*given, "fill.enabled=true")[0][1] == {1}
    assert 1 not in guided(*given, "relabel.click_weight=0")[0][1]


def test_one_view_suffices_for_the_clicks_alone(sample):
    chosen = settings()
    chosen = replace(chosen, loss=replace(chosen.loss, auxiliary=0, consistency=0))
    batch = make_batch([sample], chosen, np.random.default_rng(0))
    assert len(batch.voxels.of_point) == len(batch.label)
    assert "consistency" not in Trainer(chosen, [1, 1, 1], 5, CPU).step(batch, 0)
