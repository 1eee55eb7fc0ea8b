"""Noise of a known size is added to generated rooms, and must be measured and removed."""

import json
from dataclasses import replace

import numpy as np
import pytest

from bound3d_ray import api
from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.method.geometry.nodes import voxel_downsample
from bound3d_ray.method.prepared import prepare_cloud, prepare_scene
from bound3d_ray.scans.stored_scene import StoredScene
from bound3d_ray.scene import Cloud
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import LabelStore, StoredBoundaries
from tests.commands import bound3d
from tests.shapes import floor_and_wall, sheet

SETTINGS = Settings()
VOXEL = SETTINGS.cloud.voxel


def noisy(coord, noise):
    return coord + np.random.default_rng(1).normal(0, noise, coord.shape)


def labelled(scan, coord, coloured=True):
    cloud, truth = scan
    clicks = draw_clicks(Budget("per-object"), truth, np.ones(len(coord), bool), 0, "")
    prepared = prepare_cloud(Cloud(coord, cloud.colour if coloured else None), SETTINGS)
    return prepared.label(clicks, truth.segment[clicks].astype(np.int32), SETTINGS).label


def coverage_and_purity(label, truth):
    given = (label >= 0) & (truth.segment >= 0)
    return given.sum() / np.sum(truth.segment >= 0), np.mean(label[given] == truth.segment[given])


@pytest.mark.parametrize("spacing", [0.005, 0.02, 0.05, 0.1])
@pytest.mark.parametrize("noise", [0.001, 0.005, 0.01, 0.02, 0.04])
def test_noise_is_measured_at_any_density(spacing, noise):
    coord = noisy(floor_and_wall(spacing)[0], noise)
    assert voxel_downsample(coord, None, VOXEL).noise == pytest.approx(noise, rel=0.2)


def test_furniture_does_not_count_as_noise(scan):
    assert voxel_downsample(*scan[0], VOXEL).noise == pytest.approx(0.002, rel=0.2)


def test_a_smooth_but_nowhere_flat_surface_is_left_as_it_is():
    coord = sheet((0, 0, 0), (3, 0, 0), (0, 3, 0), 0.05)
    coord[:, 2] = 0.04 * (np.sin(15 * coord[:, 0]) + np.sin(15 * coord[:, 1]))
    nodes = voxel_downsample(coord, None, VOXEL)
    alone = np.bincount(nodes.node_of_point)[nodes.node_of_point] == 1
    assert nodes.noise < 0.002
    np.testing.assert_array_equal(nodes.coord[nodes.node_of_point[alone]], nodes.points[alone])


@pytest.mark.parametrize("spacing", [0.008, 0.04])
@pytest.mark.parametrize("noise", [0.01, 0.02])
def test_nodes_return_to_their_surfaces_and_points_stay(spacing, noise):
    coord = noisy(floor_and_wall(spacing)[0], noise)
    nodes = voxel_downsample(coord, None, VOXEL)
    off_surface = np.abs(nodes.coord + nodes.origin)[:, [0, 2]].min(1)
    assert np.sqrt(np.mean(off_surface**2)) < noise / 3
    np.testing.assert_allclose(nodes.points + nodes.origin, coord, atol=6e-5)


def test_a_board_keeps_its_distance_from_the_wall():
    coord = sheet((0, 0, 0), (0, 3, 0), (0, 0, 3))
    from_middle = np.abs(coord[:, 1:] - 1.5).max(1)
    coord[:, 0] = 0.04 * (from_middle < 0.5)
    colour = np.where(coord[:, [0, 0, 0]] > 0, 240, 150).astype(np.uint8)
    nodes = voxel_downsample(noisy(coord, 0.01), colour, VOXEL)
    error = np.abs(nodes.coord[nodes.node_of_point, 0] + nodes.origin[0] - coord[:, 0])
    assert np.median(error[np.abs(from_middle - 0.5) < 0.03]) < 0.004


@pytest.mark.parametrize(("noise", "kept"), [(0.01, 0.85), (0.02, 0.6)])
def test_labels_survive_noise(scan, noise, kept):
    cloud, truth = scan
    clean = coverage_and_purity(labelled(scan, cloud.coord), truth)[0]
    coverage, purity = coverage_and_purity(labelled(scan, noisy(cloud.coord, noise)), truth)
    assert coverage > kept * clean
    assert purity > 0.94


def test_labels_stay_pure_without_colour(scan):
    assert coverage_and_purity(labelled(scan, scan[0].coord, coloured=False), scan[1])[1] > 0.94


@pytest.mark.parametrize("noise", [0, 0.01])
def test_rounding_and_survey_coordinates_change_no_label(scan, noise):
    coord = noisy(scan[0].coord, noise)
    label = labelled(scan, coord)
    np.testing.assert_array_equal(labelled(scan, coord.round(4)), label)
    np.testing.assert_array_equal(labelled(scan, coord.round(4) + [5e5, 5412345.678, 321.5]), label)


def test_positions_half_way_between_two_steps_round_as_in_a_file():
    coord = np.round(floor_and_wall()[0] * 32) / 32 + [0, 0, 1]
    exact, rounded = (voxel_downsample(c, None, VOXEL) for c in (coord, coord.round(4)))
    np.testing.assert_array_equal(exact.points, rounded.points)


def test_jitter_moves_no_point_in_whole_millimetres_to_another_node(scan):
    coord = scan[0].coord.astype(float).round(3)
    before, after = (voxel_downsample(c, None, VOXEL) for c in (coord, noisy(coord, 0.00005)))
    np.testing.assert_array_equal(after.node_of_point, before.node_of_point)


@pytest.fixture
def scans(tmp_path):
    (tmp_path / "scans").mkdir()
    for name, noise in (("clean", 0.001), ("noisy", 0.01)):
        cloud = Cloud(noisy(floor_and_wall()[0], noise), None)
        (tmp_path / f"scans/{name}.ply").write_bytes(encode_cloud(cloud))
    return tmp_path / "scans"


def test_inspect_shows_the_noise_and_notes_it_when_high(scans):
    clean, rough = json.loads(bound3d("inspect", scans, "--json").out)["scenes"].values()
    assert [clean["noise"], rough["noise"]] == pytest.approx([0.001, 0.01], rel=0.2)
    assert not clean["notes"]
    assert f"stray from their surfaces by {100 * rough['noise']:.1f} cm" in rough["notes"][0]
    assert f"noise {1000 * rough['noise']:.1f} mm" in bound3d("inspect", scans).out


def test_a_stored_scene_gets_the_nodes_that_its_boundaries_were_found_on(scans, tmp_path):
    (clicks := tmp_path / "clicks.csv").write_text("scene,index,label\nnoisy,2000,floor")
    api.label(scans, clicks, tmp_path / "out", settings=["cluster.executor=local"])
    store = LabelStore(str(tmp_path / "out"))
    record = store.record("noisy")
    scene = StoredScene(store, record, ["floor"], SETTINGS)
    graph, boundaries = scene.prepare(as_labelled=True)
    np.testing.assert_array_equal(
        boundaries.patch_of, prepare_cloud(scene.cloud, SETTINGS)[1].patch_of
    )

    earlier = prepare_scene(voxel_downsample(*scene.cloud, VOXEL, before_0_4=True), (), SETTINGS)
    assert len(earlier.graph.coord) != len(graph.coord)
    store.write_boundaries("noisy", "earlier", StoredBoundaries(earlier.boundaries, None))
    scene = StoredScene(store, replace(record, noise=None), ["floor"], SETTINGS)
    np.testing.assert_array_equal(scene.prepare(as_labelled=True).graph.coord, earlier.graph.coord)
