"""The whole method on generated rooms, in memory."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from bound3d_ray.api import UNLABELLED, InputError, PreparedCloud, Settings
from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.method.backends.backend import CPU
from bound3d_ray.method.backends.claims import Sources
from bound3d_ray.method.prepared import prepare_cloud
from bound3d_ray.method.propagation.shared_patches import SharedPatches
from bound3d_ray.scene import checked_cloud
from bound3d_ray.settings import FillSettings, RoundSettings
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room
from tests.shapes import floor_and_wall, nearest, sheet


@pytest.fixture(scope="module")
def prepared(scan):
    return PreparedCloud(*scan[0])


def clicks_on(truth, budget=None):
    points = draw_clicks(
        budget or Budget("per-object"), truth, np.ones(len(truth.segment), bool), 0, ""
    )
    return points, [CLASSES[index] for index in truth.segment[points]]


def as_truth(result):
    return np.array([*map(CLASSES.index, result.classes), UNLABELLED])[result.label]


def coverage_and_purity(result, truth):
    label, known = as_truth(result), truth.segment >= 0
    judged = known & (label >= 0)
    return judged.sum() / known.sum(), (label == truth.segment)[judged].mean()


def test_one_click_an_object_labels_the_room_and_leaves_the_unclicked(prepared, scan):
    truth = scan[1]
    result = prepared.label(*clicks_on(truth))
    coverage, purity = coverage_and_purity(result, truth)
    assert coverage > 0.9
    assert purity > 0.99
    assert result.estimated_purity == pytest.approx(purity, abs=0.03)
    assert (result.label[truth.segment < 0] >= 0).mean() < 0.15


def test_the_first_suggestion_is_the_floor_that_nobody_clicked(prepared, scan):
    segment, floor = scan[1].segment, CLASSES.index("floor")
    points = clicks_on(scan[1])[0]
    points = points[segment[points] != floor]
    rows = prepared.suggest(points, [CLASSES[index] for index in segment[points]], 3)
    assert (len(rows), segment[rows[0]]) == (3, floor)


def test_an_unclicked_object_of_a_rare_colour_joins_no_distant_class():
    cloud, truth = Room(1).scan()
    prepared = PreparedCloud(*cloud)
    points, classes = clicks_on(truth)
    cabinet = np.flatnonzero(truth.segment == CLASSES.index("cabinet"))
    # At its foot, the cabinet's click also gets a cheap way across the floor.
    points[classes.index("cabinet")] = cabinet[np.abs(cloud.coord[cabinet, 2] - 0.04).argmin()]
    unclicked = as_truth(prepared.label(points, classes))[truth.segment < 0]
    assert (unclicked != UNLABELLED).mean() < 0.1
    # One of them stands on the table, and may take that class at its foot.
    assert np.isin(unclicked, [UNLABELLED, CLASSES.index("table")]).mean() > 0.98


def test_a_cloud_without_colour_is_labelled_by_shape(scan):
    cloud, truth = scan
    coverage, purity = coverage_and_purity(
        PreparedCloud(cloud.coord).label(*clicks_on(truth)), truth
    )
    assert coverage > 0.8
    assert purity > 0.97


def test_many_clicks_do_not_undo_each_other(prepared, scan):
    result = prepared.label(*clicks_on(scan[1], Budget("percent", 2)))
    coverage, purity = coverage_and_purity(result, scan[1])
    assert coverage > 0.95
    assert purity > 0.99


@pytest.mark.parametrize("name", CLASSES)
def test_a_lone_click_keeps_to_its_class(prepared, scan, name):
    cloud, truth = scan
    of_object = truth.instance == truth.instance[truth.segment == CLASSES.index(name)][0]
    point = np.flatnonzero(of_object)[
        nearest(cloud.coord[of_object], np.quantile(cloud.coord[of_object], 0.7, axis=0))
    ]
    labelled = prepared.label([point], [name]).label == 0
    # A chair is many small faces, and the clicked one is all that a lone click vouches for.
    assert labelled[of_object].mean() > (0.05 if name == "chair" else 0.5)
    assert (truth.segment[labelled] == CLASSES.index(name)).mean() > 0.9


def test_a_floor_is_joined_across_a_hole():
    coord, on_wall = floor_and_wall()
    kept = on_wall | (np.abs(coord[:, 1] - 1) > 0.2)
    coord, on_wall = coord[kept], on_wall[kept]
    labelled = PreparedCloud(coord).label([[1.0, 0.4, 0]], ["floor"]).label == 0
    assert labelled[~on_wall].mean() > 0.95
    assert labelled[on_wall].mean() < 0.03


def test_two_classes_on_one_featureless_plane_keep_their_sides():
    coord = sheet((0, 0, 0), (4, 0, 0), (0, 2, 0))
    label = PreparedCloud(coord).label([[0.5, 1, 0], [3.5, 1, 0]], ["a", "b"]).label
    assert (label[coord[:, 0] < 0.8] == 0).all()
    assert (label[coord[:, 0] > 3.2] == 1).all()
    assert (label[np.abs(coord[:, 0] - 2) < 0.1] == UNLABELLED).all()


def test_a_patch_with_two_classes_is_split_along_its_faint_edge():
    coord = sheet((0, 0, 0), (4, 0, 0), (0, 2, 0))
    is_left, random = coord[:, 0] < 1, np.random.default_rng(0)
    colour = (128 + 3 * is_left[:, None] + random.normal(0, 0.7, coord.shape)).round()
    (graph, boundaries), clicks = (
        prepare_cloud(checked_cloud(coord, colour), Settings()),
        [0.8, 3.5],
    )
    patch_of = np.zeros_like(boundaries.patch_of)  # as if the edge had been too faint for a border
    whole = boundaries._replace(patch_of=patch_of)
    nodes = [
        np.linalg.norm(graph.coord + graph.origin - [x, 1, 0], axis=1).argmin() for x in clicks
    ]
    sources = Sources(np.int32(nodes), np.int32([0, 1]), np.int32([1, 1]))
    label, confidence = np.zeros(len(patch_of), np.int32), np.zeros(len(patch_of), np.float32)
    shared = SharedPatches(graph, whole, sources, CPU)
    shared.divide(np.int32([[0, 1]]), np.float32([[0.5, 0.5]]), label, confidence)
    assert np.mean(graph.at_points(label, -1) == ~is_left) > 0.97  # nearness alone gives 0.71


def test_a_wrong_click_is_still_never_overruled(prepared, scan):
    points, classes = clicks_on(scan[1])
    beside = nearest(scan[0].coord, scan[0].coord[points[0]] + (0.03, 0.03, 0))
    result = prepared.label([*points, beside], [*classes, "sofa"])
    assert [result.classes[i] for i in result.label[[*points, beside]]] == [*classes, "sofa"]
    assert (result.confidence[points] == 1).all()


def test_the_order_of_the_clicks_does_not_matter(prepared, scan):
    points, classes = clicks_on(scan[1])
    forward, backward = prepared.label(points, classes), prepared.label(points[::-1], classes[::-1])
    np.testing.assert_array_equal(forward.label, backward.label)
    np.testing.assert_array_equal(forward.confidence, backward.confidence)


def test_rays_alone_are_pure_and_rounds_extend_them(scan):
    cloud, truth = scan
    rays = Settings(fill=FillSettings(enabled=False))
    once, often = (
        PreparedCloud(*cloud, settings=settings).label(*clicks_on(truth))
        for settings in (replace(rays, rounds=RoundSettings(maximum=1)), rays)
    )
    assert len(once.arrival_rates) == 1 < len(often.arrival_rates)
    assert coverage_and_purity(often, truth)[0] > 1.5 * coverage_and_purity(once, truth)[0] > 0.1
    assert coverage_and_purity(often, truth)[1] > 0.99


def test_unusable_points_change_no_other_label(prepared, scan):
    cloud, truth = scan
    points, classes = clicks_on(truth)
    coord = np.vstack([cloud.coord, np.array([[np.nan, 0, 0], [0, np.inf, 0]], np.float32)])
    result = PreparedCloud(coord, np.vstack([cloud.colour, cloud.colour[:2]])).label(
        points, classes
    )
    np.testing.assert_array_equal(result.label, [*prepared.label(points, classes).label, -1, -1])


def test_clicks_that_cannot_be_placed_are_named(prepared, scan):
    here, there = scan[0].coord[:2]
    result = prepared.label([here, [50, 0, 0], there, there], ["a", "b", "c", "d"])
    assert result.classes == ["a"]
    assert sorted(result.left_out) == [1, 2, 3]
    with pytest.raises(InputError, match="no usable click"):
        prepared.label([10**9], ["a"])


@given(st.integers(0, 2**32), st.integers(1, 300), st.sampled_from([0.0, 0.3, 2.0]), st.booleans())
def test_degenerate_clouds_keep_their_clicks_or_are_refused(seed, count, width, on_a_lattice):
    random = np.random.default_rng(seed)
    coord = random.uniform(0, [1, width, width * random.integers(2)], (count, 3))
    try:
        cloud = PreparedCloud(coord.round(1) if on_a_lattice else coord)
    except InputError:
        assume(False)
    result = cloud.label([0, count - 1], ["a", "b"])
    assert result.label[[0, -1]].tolist() == [0, 1]
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()


def test_the_method_imports_no_platform():
    heavy = "{'ray', 'open3d', 'pydantic', 'pyarrow', 'fsspec'}"
    method = "bound3d_ray.api, bound3d_ray.training.trainer, bound3d_ray.training.inference"
    code = f"import sys, {method}; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_a_class_list_fixes_the_indices(prepared, scan):
    points, classes = clicks_on(scan[1])
    expected = as_truth(prepared.label(points, classes))
    numbers = scan[1].segment[points]
    for given_as in (classes, numbers):
        listed = prepared.label(points, given_as, class_list=CLASSES)
        assert listed.classes == list(CLASSES)
        np.testing.assert_array_equal(listed.label, expected)
    by_id = prepared.label(points, numbers + 8, class_list=range(8, 40))
    assert by_id.classes[:2] == [8, 9]
    assert (by_id.label == expected).mean() > 0.999  # only ties go by the classes' order
    with pytest.raises(InputError, match="'piano' is not in class_list"):
        prepared.label([0], ["piano"], CLASSES)


def test_colours_from_0_to_1_are_the_same_colours(prepared, scan):
    (coord, colour), clicks = scan[0], clicks_on(scan[1])
    fractions = PreparedCloud(coord, colour / 255).label(*clicks)
    np.testing.assert_array_equal(fractions.confidence, prepared.label(*clicks).confidence)
    with pytest.raises(InputError, match="between 0 and 1"):
        PreparedCloud(coord, colour / 127.5 - 1)
