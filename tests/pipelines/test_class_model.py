"""The class model of a label store: when it is fitted, who uses it, and scenes without clicks."""

import re
import shutil
from collections import Counter
from unittest import mock

import numpy as np
import pytest

from bound3d_ray import api
from bound3d_ray.annotation.run import AnnotateRequest, open_session
from bound3d_ray.config.loading import Config
from bound3d_ray.errors import RunStoppedError
from bound3d_ray.formats.ply import read_cloud
from bound3d_ray.pipelines.labelling.sample import choose_sample
from bound3d_ray.scans import loading
from bound3d_ray.synthetic.collection import write_room
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room
from tests.commands import bound3d, label, label_arguments, names, summary, table

ROOMS = [f"room{number}" for number in range(6)]
CLICKED, UNCLICKED = ROOMS[:-1], ROOMS[-1]
PLAIN = "--set", "pictures=false"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    root = tmp_path_factory.mktemp("collection")
    for number, name in enumerate(ROOMS):
        write_room(str(root), name, Room(20 + number), views=0, spacing=0.06)
    (root / f"clicks/{UNCLICKED}.csv").rename(root / "spare.csv")
    ran = label(root, *PLAIN)
    assert ran.status == 0, ran.err
    return root, ran.out


@pytest.fixture
def root(first, tmp_path):
    """A copy, whose results have been told of their new place."""
    copy = shutil.copytree(first[0], tmp_path / "rooms")
    assert rerun(copy) == (None, [])
    return copy


def rerun(root, *more):
    """Why the model was fitted, and the scenes that were labelled."""
    ran = label(root, *PLAIN, *more)
    assert ran.status == 0, ran.err
    said = summary(root / "out")
    return said["class_model"]["fitted_because"], said["labelled"]


def right_share(root, out, scene):
    truth = np.load(root / f"truth/{scene}/segment.npy")
    given = names(out, scene)
    judged = np.isin(given, CLASSES) & (truth >= 0)
    return judged.sum() / np.sum(truth >= 0), np.mean((given == np.take(CLASSES, truth))[judged])


def assert_as_fresh(root, *more):
    assert label(root, *PLAIN, *more, out=root / "fresh").status == 0
    for scene in summary(root / "fresh")["labelled"]:
        assert table(root / "out", scene) == table(root / "fresh", scene)


def test_a_scene_without_clicks_gets_the_models_sure_labels_and_a_line_of_its_own(first):
    (root, printed), out = first, first[0] / "out"
    coverage, purity = right_share(root, out, UNCLICKED)
    assert coverage > 0.7
    assert purity > 0.97
    assert set(table(out, UNCLICKED)["origin"].to_pylist()) == {"collection", None}
    said = summary(out)
    assert (said["unclicked"]["scenes"], said["class_model"]["scenes"]) == ([UNCLICKED], CLICKED)
    assert said["unclicked"]["labelled_points"] == np.isin(names(out, UNCLICKED), CLASSES).sum()
    assert "Without clicks: 1 scene(s)" in printed
    assert "Class model: fitted on 5 scene(s)" in printed


@pytest.mark.parametrize("name", ["rom5.csv", "the last one.txt"])
def test_clicks_that_match_no_scan_fail_the_scene_that_they_may_be_for(root, name):
    shutil.copy(root / "scans/room0.ply", root / "scans/attic.ply")
    shutil.copy(root / "spare.csv", root / "clicks" / name)
    (root / "clicks/README.txt").write_text("One click for each object")
    assert label(root, *PLAIN).status == 1
    [(scene, cause)] = summary(root / "out")["failures"].items()
    assert f"{name}: matches no scan, and {scene} has no clicks" in cause
    assert scene == UNCLICKED or "last" in name


def test_a_scene_whose_clicks_are_lost_keeps_its_earlier_labels_aside(root):
    before = table(root / "out", "room1")
    (root / "clicks/room1.csv").write_text("x,y,z,label\n")
    assert rerun(root) == (None, ["room1"])
    assert "its clicks are gone" in summary(root / "out")["set_aside"]["room1"]
    [shelf] = (root / "out/set-aside").iterdir()
    assert table(shelf, "room1") == before


def test_without_a_class_model_a_scene_needs_clicks(root):
    assert label(root, *PLAIN, "--set", "collection.sample=0").status == 1
    assert "room5.csv: no such click file" in summary(root / "out")["failures"][UNCLICKED]
    ran = bound3d("predict", root / "out", root / "scans", "--out", root / "predicted")
    assert (ran.status, "holds no class model" in ran.err) == (2, True)


def test_one_changed_click_redoes_one_scene_until_a_refit_is_asked_for(root):
    path = root / "clicks/room1.csv"
    path.write_text("".join(path.read_text().splitlines(True)[:-1]))
    assert rerun(root) == (None, ["room1"])
    assert rerun(root, "--refit") == ("it was asked for", ROOMS)
    assert_as_fresh(root, "--set", "cluster.cpus=1")
    assert rerun(root, "--refit") == ("it was asked for", [])


def test_small_changes_add_up_to_a_refit(root):
    reasons = []
    for scene in CLICKED:
        header, *rows = (path := root / f"clicks/{scene}.csv").read_text().splitlines()
        cells = (row.split(",", 1) for row in rows)
        path.write_text("\n".join([header, *(f"{float(x) + 0.002},{rest}" for x, rest in cells)]))
        reasons.append(rerun(root)[0])
    assert reasons[0] is None
    assert re.fullmatch(r"[34]\d% of the clicks are new to it", reasons[1])


def test_a_mended_class_leaves_the_model_and_every_scene(root):
    arguments = label_arguments(root, *PLAIN, out=root / "unlisted")
    clean = {path: path.read_text() for path in (root / "clicks").iterdir()}
    for path, text in clean.items():
        path.write_text(text.replace("floor", "flor"))
    assert bound3d(*arguments).status == 0
    assert "flor" in names(root / "unlisted", UNCLICKED)
    for path, text in clean.items():
        path.write_text(text)
    assert "since the classes have changed" in bound3d(*arguments).out
    assert "flor" not in summary(root / "unlisted")["points_by_class"]


def test_a_run_on_some_scenes_keeps_what_the_others_taught(root):
    (root / "some.txt").write_text(UNCLICKED)
    shutil.copy(root / "spare.csv", root / f"clicks/{UNCLICKED}.csv")
    assert rerun(root, "--scenes", root / "some.txt") == (None, [UNCLICKED])
    assert rerun(root, "--scenes", root / "some.txt", "--refit")[1] == [UNCLICKED]
    assert summary(root / "out")["class_model"]["scenes"] == ROOMS
    assert rerun(root) == (None, CLICKED)
    assert_as_fresh(root)


def test_a_damaged_model_is_fitted_again_and_costs_no_scene(root):
    data = bytearray((file := root / "out/class-model.npz").read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    ran = bound3d("predict", root / "out", root / "scans", "--out", root / "predicted")
    assert (ran.status, "class-model.npz: cannot be used" in ran.err) == (2, True)
    assert rerun(root) == ("the stored one could not be read", [])


@pytest.mark.parametrize("step", ["class_model.fit_class_model", "scene_step.write_result"])
def test_a_run_that_is_cut_off_ends_as_an_undisturbed_one(first, tmp_path, step):
    stop = mock.patch(f"bound3d_ray.pipelines.labelling.{step}", side_effect=RunStoppedError("cut"))
    with stop:
        assert label(first[0], *PLAIN, out=tmp_path).status == 1
    assert label(first[0], *PLAIN, out=tmp_path).status == 0
    for scene in ROOMS:
        assert table(tmp_path, scene) == table(first[0] / "out", scene)


def test_scenes_outside_the_sample_are_read_once(first, tmp_path):
    with mock.patch.object(loading, "read_shape", wraps=loading.read_shape) as read:
        assert label(first[0], *PLAIN, "--set", "collection.sample=2", out=tmp_path).status == 0
    sample = summary(tmp_path)["class_model"]["scenes"]
    assert 2 <= len(sample) <= 3
    assert Counter(call.args[0].name for call in read.call_args_list) == Counter(ROOMS + sample)


def test_the_sample_is_bounded_stable_and_has_the_rare_classes():
    classes = {f"scene{number}": ["wall"] for number in range(1000)}
    usual = choose_sample(classes, 10, 0)
    assert len(usual) == 10
    assert usual != choose_sample(classes, 10, 1)
    assert len(set(usual) - set(choose_sample(classes | {"new": ["wall"]}, 10, 0))) <= 1
    assert "attic" in choose_sample(classes | {"attic": ["wall", "beam"]}, 10, 0)
    assert len(choose_sample({scene: [scene] for scene in classes}, 10, 0)) == 15


def test_a_label_store_predicts_every_point_with_no_training(first, tmp_path):
    root, out = first[0], tmp_path / "predicted"
    arguments = "predict", root / "out", root / f"scans/{UNCLICKED}.ply", "--out", out
    assert "Estimated purity" in bound3d(*arguments).out
    coverage, purity = right_share(root, out, UNCLICKED)
    assert coverage == 1
    assert purity > 0.9
    assert "0 labelled, 1 reused" in bound3d(*arguments).out


def test_the_api_the_viewer_and_suggest_use_the_stored_model(first, tmp_path):
    root, out = first[0], first[0] / "out"
    model = api.load_class_model(out)
    alone = api.PreparedCloud(*read_cloud(f"{root}/scans/{UNCLICKED}.ply"), model=model)
    found = alone.label_without_clicks()
    assert (np.array([*found.classes, None])[found.label] == names(out, UNCLICKED)).all()

    cloud, stored = read_cloud(f"{root}/scans/room1.ply"), table(out, "room1")
    rows = np.flatnonzero(np.array(stored["origin"].to_pylist()) == "click")
    shouted = [name.upper() for name in names(out, "room1")[rows]]
    found = api.PreparedCloud(*cloud, model=model, scene="room1").label(rows, shouted)
    np.testing.assert_array_equal(found.confidence, stored["confidence"])
    assert (api.PreparedCloud(*cloud).label(rows, shouted).confidence != found.confidence).any()

    request = AnnotateRequest(f"{root}/scans", f"{root}/clicks", labels=str(out))
    (session := open_session(request, Config())).open("room1")
    np.testing.assert_array_equal(session.live.labels.confidence, stored["confidence"])
    assert bound3d("suggest", out, "--out", tmp_path / "next.csv").status == 0
    assert f"{UNCLICKED}," in (tmp_path / "next.csv").read_text()
