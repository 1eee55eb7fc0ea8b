"""Clicks with the label `none`, and scores for some of the truth's classes."""

import json

import numpy as np
import pytest

from bound3d_ray import api
from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.segmenter import Segmenter
from bound3d_ray.synthetic.collection import write_room
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room
from tests.commands import bound3d, label, label_arguments, names, summary, table, train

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


def test_training_keeps_and_learns_what_was_clicked_as_none(sofas):
    assert label(sofas).status == train(sofas / "out", sofas / "run").status == 0
    was_unwanted = origins(sofas / "out", "plain") == "unwanted"
    assert (origins(sofas / "run", "plain")[was_unwanted] == "unwanted").all()
    assert not np.isin(names(sofas / "run", "plain")[was_unwanted], CLASSES).any()
    assert "no scene has an example of sofa" in " ".join(summary(sofas / "run")["notes"])
    cloud, truth = Room(11).scan(0.05)
    found, is_sofa = (
        Segmenter.load(sofas / "run").predict(*cloud),
        truth.segment == CLASSES.index("sofa"),
    )
    assert found.unwanted[is_sofa].mean() > 0.7 > 20 * found.unwanted[~is_sofa].mean()
    assert ((found.label == api.UNLABELLED) == found.unwanted).all()
    assert (
        Segmenter.load(sofas / "run", "prediction.abstain=false").predict(*cloud).label.min() >= 0
    )


@pytest.mark.parametrize("model", ["out", "run"])
def test_what_nobody_clicked_gets_no_prediction(rooms, model):
    wanted = ("floor", "wall", "ceiling")
    for path in (rooms / "clicks").rglob("*.csv"):
        rows = path.read_text().splitlines()
        path.write_text("\n".join(row for row in rows if row.endswith(("label", *wanted))))
    assert label(rooms).status == 0
    assert model == "out" or train(rooms / "out", rooms / "run").status == 0
    write_room(f"{rooms}/new", "room", Room(11), views=0, spacing=0.05)
    assert bound3d("predict", rooms / model, rooms / "new/scans", "--out", rooms / "p").status == 0
    truth, found = truth_names(rooms / "new", "room"), names(rooms / "p", "room")
    is_furniture = np.isin(truth, ["sofa", "chair", "table"])
    assert (origins(rooms / "p", "room")[is_furniture] == "unwanted").mean() > 0.9
    assert (found == truth)[np.isin(truth, wanted)].mean() > 0.9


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
