"""Clicks with the label `none`, and scores for some of the truth's classes."""

import json
from dataclasses import replace

import numpy as np
import pytest

from bound3d_ray import api
from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.config.loading import Choices
from bound3d_ray.pipelines.training.plan import plan_training, training_config
from bound3d_ray.scene import Origin
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.training.network import Network
from bound3d_ray.training.relabel import relabel_scene
from bound3d_ray.training.scenes import last_round, open_scene, write_first_round
from tests.commands import bound3d, label, label_arguments, names, summary, table

SCENES = ["filmed", "plain", "site/deep"]


def truth_names(root, scene):
    return np.array([*CLASSES, None])[np.load(root / f"truth/{scene}/segment.npy")]


def origins(out, scene):
    return np.array(table(out, scene)["origin"].to_pylist())


@pytest.fixture
def sofas(rooms):
    """Rooms whose sofas are clicked as `None`."""
    for path in (rooms / "clicks").rglob("*.csv"):
        path.write_text(path.read_text().replace("sofa", "None"))
    return rooms


@pytest.mark.parametrize("listed", [True, False])
def test_an_unwanted_object_gets_no_label_and_is_told_from_what_is_unsure(sofas, listed):
    (sofas / "clicks/site/deep.csv").unlink()
    ran = label(sofas) if listed else bound3d(*label_arguments(sofas))
    assert (ran.status, "(unwanted)" in ran.out) == (0, True)
    out, marked = sofas / "out", 0
    assert "none" not in summary(out)["points_by_class"]
    for scene in SCENES:
        is_sofa, is_unwanted = (
            truth_names(sofas, scene) == "sofa",
            origins(out, scene) == "unwanted",
        )
        has_label = np.isin(names(out, scene), CLASSES)
        assert has_label[is_sofa].mean() < 0.05
        assert not has_label[is_unwanted].any()
        assert is_sofa[is_unwanted].mean() > 0.95
        assert is_unwanted[is_sofa].mean() > 0.7 or scene == "site/deep"
        marked += np.sum(~has_label & np.isin(origins(out, scene), ["unwanted", "click"]))
    assert summary(out)["unwanted_points"] == marked

    assert bound3d("suggest", out, "--out", sofas / "next.csv").status == 0
    assert bound3d("export", out, "--out", sofas / "ply").status == 0
    assert "none" not in (sofas / "ply/classes.txt").read_text()
    assert bound3d("predict", out, sofas / "scans/plain.ply", "--out", sofas / "new").status == 0
    assert (
        np.mean(
            origins(sofas / "new", "plain")[truth_names(sofas, "plain") == "sofa"] == "unwanted"
        )
        > 0.7
    )


def test_none_is_an_ordinary_class_where_the_list_names_it(sofas):
    assert label(sofas).status == 0
    as_unwanted = origins(sofas / "out", "plain") == "unwanted"
    (sofas / "classes.txt").write_text("\n".join([*CLASSES, "none"]))
    assert label(sofas).status == 0
    assert (names(sofas / "out", "plain")[as_unwanted] == "none").all()
    assert summary(sofas / "out")["unwanted_points"] == 0


def test_a_refit_on_other_scenes_finds_the_unwanted_clicks_in_the_store(sofas):
    assert label(sofas).status == 0
    (sofas / "one.txt").write_text("filmed")
    assert "0 labelled, 1 reused" in label(sofas, "--scenes", sofas / "one.txt", "--refit").out


def test_the_api_marks_unwanted_points(scan):
    cloud, truth = scan
    rows = draw_clicks(Budget("per-object"), truth, np.ones(len(cloud.coord), bool), 0, "")
    given = [CLASSES[n].replace("sofa", "none") for n in truth.segment[rows]]
    prepared, is_sofa = api.PreparedCloud(*cloud), truth.segment == CLASSES.index("sofa")
    for class_list in (None, CLASSES):
        found = prepared.label(rows, given, class_list)
        assert "none" not in found.classes
        assert found.unwanted[is_sofa].mean() > 0.7
        assert (found.label[found.unwanted] == api.UNLABELLED).all()
        assert (
            np.mean(
                found.label[truth.segment == CLASSES.index("wall")] == found.classes.index("wall")
            )
            > 0.8
        )
    assert not prepared.label(rows, given, [*CLASSES, "none"]).unwanted.any()


def test_rounds_in_training_leave_unwanted_points_alone(sofas):
    assert label(sofas).status == 0
    config = training_config(f"{sofas}/out", Choices.read(overrides={"model.voxel": 0.15}))
    plan = plan_training(f"{sofas}/out", f"{sofas}/run", ["plain"], config)
    training, key = plan.training, plan.records["plain"].fingerprint
    state = replace(write_first_round(training, "plain", key).state, arrival_rates=[0.0])
    network = Network(config.model, len(CLASSES)).eval()
    state = relabel_scene(training, "plain", state, 1, network, lambda *_: False)
    scene, prepared = open_scene(training, "plain", key)
    after = last_round(training, scene, prepared.graph, state)
    was_unwanted = origins(sofas / "out", "plain") == "unwanted"
    assert (state.round, was_unwanted.any()) == (1, True)
    assert (after.origin[was_unwanted] == Origin.UNWANTED).all()
    assert (after.label[was_unwanted] == api.UNLABELLED).all()


def test_some_classes_are_scored_as_a_direct_count_does(generated, clean):
    wanted = ["wall", "chair"]
    truth = np.concatenate([truth_names(generated, scene) for scene in SCENES])
    given = np.concatenate([names(clean, scene) for scene in SCENES])
    command = "evaluate", clean, "--truth", generated / "truth", "--json"
    scores = json.loads(bound3d(*command, "--only", "Wall", "--only", "chair").out)
    has_label = np.isin(given, wanted)
    assert sorted(scores["classes"]) == sorted(wanted)
    assert scores["coverage"] == round(100 * has_label[np.isin(truth, wanted)].mean(), 1)
    judged = has_label & np.isin(truth, CLASSES)
    assert scores["purity"] == round(100 * (given == truth)[judged].mean(), 1)
    assert "the truth's classes are" in bound3d(*command, "--only", "couch").err
