"""New rooms and new classes for an existing model: `train --from`, and `label --model`."""

import numpy as np
import pytest

from bound3d_ray.annotation.run import AnnotateRequest, open_session
from bound3d_ray.config.loading import Choices
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.pipelines.prediction.predictor import model_settings
from bound3d_ray.scene import Cloud
from bound3d_ray.segmenter import Segmenter
from bound3d_ray.synthetic.collection import write_room
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room
from tests.commands import bound3d, contents, label_arguments, names, summary, table, train


@pytest.fixture(scope="module")
def month(tmp_path_factory):
    """Another room named `plain`, which has no colour and whose sofa is a `bench`."""
    root = tmp_path_factory.mktemp("month")
    write_room(str(root), "plain", room := Room(11), views=0, spacing=0.05)
    (root / "scans/plain.ply").write_bytes(encode_cloud(Cloud(room.scan(0.05)[0].coord)))
    (clicks := root / "clicks/plain.csv").write_text(clicks.read_text().replace("sofa", "bench"))
    assert bound3d(*label_arguments(root)).status == 0
    return root


def test_two_stores_train_together_from_an_earlier_model(trained, sparse, month, tmp_path):
    before, run = contents(trained[0]), tmp_path / "run"
    given = sparse, month / "out", sparse, "--out", run, "--from", trained[0]
    ran = bound3d("train", *given, "--set", "training.steps=3", "--set", "prediction.forest=0")
    assert ran.status == 0, ran.err
    assert summary(run)["labelled"] == ["filmed", "plain", "site/deep", "store-1/plain"]
    assert table(run, "plain")["x"] == table(month / "out", "plain")["x"]
    assert table(run, "store-1/plain")["x"] == table(sparse, "plain")["x"]
    model, (cloud, truth) = Segmenter.load(run), Room(12).scan(0.05)
    assert model.classes == [*CLASSES, "bench"]
    assert model.settings.model.voxel == 0.15
    for colour in (cloud.colour, None):  # three steps alone could not learn this
        assert (model.predict(cloud.coord, colour).label == truth.segment).mean() > 0.75
    assert contents(trained[0]) == before


def test_a_start_that_cannot_work_is_refused(trained, sparse, tmp_path):
    before = contents(trained[0])
    for out, more, message in (
        (trained[0], ["--restart"], "holds the model to start from"),
        (tmp_path, ["--set", "model.backbone=ptv2"], "trained with model.backbone=small"),
    ):
        ran = train(sparse, out, "--from", trained[0], *more)
        assert (ran.status, message in ran.err) == (2, True)
    assert (contents(trained[0]), contents(tmp_path)) == (before, {})


@pytest.mark.parametrize("kind", ["network", "class model"])
def test_a_click_corrects_its_object_and_leaves_the_rest(trained, clean, month, tmp_path, kind):
    model, out = trained[0] if kind == "network" else clean, tmp_path / "out"
    (clicks := tmp_path / "clicks.csv").write_text("x,y,z,label\n")
    command = label_arguments(month, "--model", model, clicks=clicks, out=out)
    assert bound3d(*command).status == 0
    truth, before = (
        np.take(CLASSES, np.load(month / "truth/plain/segment.npy")),
        names(out, "plain"),
    )
    assert (before == truth).mean() > 0.7
    assert (before == truth)[before.astype(bool)].mean() > 0.93

    rows = (month / "clicks/plain.csv").read_text().splitlines()
    clicks.write_text("\n".join(row for row in rows if row.endswith(("label", "bench"))))
    assert bound3d(*command).status == 0
    after = names(out, "plain")
    assert (after[truth == "sofa"] == "bench").mean() > 0.5
    assert (after == before)[truth != "sofa"].mean() > 0.99
    assert bound3d(*command).status == 0
    assert summary(out)["reused"] == ["plain"]

    request = AnnotateRequest(f"{month}/scans", str(clicks), model=str(model))
    session = open_session(request, Choices({}).over(model_settings(str(model))))
    session.open("plain")
    live = session.live
    assert (np.array([*live.placed.classes, None])[live.labels.label] == after).all()


def test_a_model_whose_class_is_not_listed_is_refused(trained, month, tmp_path):
    (tmp_path / "classes.txt").write_text("wall\nfloor\n")
    more = "--model", trained[0], "--classes", tmp_path / "classes.txt"
    ran = bound3d(*label_arguments(month, *more, out=tmp_path / "out"))
    assert (ran.status, "add that to --classes" in ran.err) == (2, True)
