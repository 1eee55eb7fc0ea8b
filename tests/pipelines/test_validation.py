"""Scores without dense truth: `train --validation`, and `evaluate` against clicks."""

import csv
import json

import numpy as np
import pytest

from bound3d_ray.training.stored_model import StoredModel
from tests.commands import bound3d, names, summary, table, train

SHORT = "--set", "training.steps=20"


def test_listed_scenes_are_kept_out_and_scored_as_their_predictions_are(clean, generated, tmp_path):
    (tmp_path / "val.txt").write_text("Plain\n")
    (tmp_path / "train.txt").write_text("filmed\nsite/deep\n")
    run, lists = tmp_path / "run", ("--scenes", tmp_path / "train.txt")
    ran = train(clean, run, *SHORT, *lists, "--validation", tmp_path / "val.txt")
    assert (ran.status, summary(run)["labelled"]) == (0, ["filmed", "site/deep"])
    found = summary(run)["training"]["validation"]
    assert (found["scenes"], [s["step"] for s in found["scores"]]) == (
        ["plain"],
        [4, 8, 12, 16, 20],
    )
    last = found["scores"][-1]
    assert f"Validation at step 20: mIoU {last['miou']}" in ran.out

    bound3d("predict", run, generated / "scans/plain.ply", "--out", tmp_path / "p")
    predicted, spread = names(tmp_path / "p", "plain"), names(clean, "plain")
    predicted, spread = (column[spread.astype(bool)] for column in (predicted, spread))
    for name, figures in last["classes"].items():
        both = [predicted == name, spread == name]
        assert figures["iou"] == pytest.approx(
            100 * np.all(both, 0).sum() / np.any(both, 0).sum(), abs=1
        )
    assert bound3d("report", run).status == 0
    assert f"an mIoU of {last['miou']} against" in (run / "report/index.html").read_text()

    # Keeping a scene out is the same as never naming it.
    assert train(clean, tmp_path / "alone", *SHORT, *lists).status == 0
    digests = {
        StoredModel.read(f"{r}/model.safetensors").digest() for r in (run, tmp_path / "alone")
    }
    assert len(digests) == 1
    assert "other labels or scenes" in train(clean, run, *SHORT).err


def test_a_share_is_drawn_and_a_wrong_one_refused(clean, tmp_path):
    assert train(clean, tmp_path, "--set", "training.steps=1", "--validation", "90%").status == 0
    kept_out = summary(tmp_path)["training"]["validation"]["scenes"]
    assert sorted(kept_out + summary(tmp_path)["labelled"]) == ["filmed", "plain", "site/deep"]
    assert len(kept_out) == 2
    (tmp_path / "all.txt").write_text("filmed\nplain\nsite/deep\n")
    for value, message in ("20", "between 0 and 1"), (tmp_path / "all.txt", "but those for"):
        ran = train(clean, tmp_path / "new", "--validation", value)
        assert (ran.status, message in ran.err) == (2, True)


@pytest.mark.parametrize("one_table", [False, True])
def test_clicks_score_as_a_direct_count_does(clean, generated, tmp_path, one_table):
    rows = table(clean, "plain").to_pydict()
    points = [n for n in range(0, len(rows["x"]), 97) if rows["origin"][n] != "click"]
    given = np.array(rows["label"])[points]
    clicked = np.where(np.arange(len(points)) % 5, [name or "wall" for name in given], "floor")
    own = rows["origin"].index("click")  # which would always be right
    path = tmp_path / ("clicks.csv" if one_table else "plain.csv")
    with path.open("w") as file:
        csv.writer(file).writerows(
            [["scene", "index", "label"], ["plain", own, rows["label"][own]]]
            + [["plain", point, name.title()] for point, name in zip(points, clicked, strict=True)]
        )
    ran = bound3d("evaluate", clean, "--truth", path if one_table else tmp_path, "--json")
    scores = json.loads(ran.out)
    assert (ran.status, scores["scenes"], scores["spill"]) == (0, 1, None)
    assert sum(figures["points"] for figures in scores["classes"].values()) == len(points)
    assert scores["purity"] == round(100 * (given == clicked)[given.astype(bool)].mean(), 1)


def test_the_clicks_that_made_the_labels_are_no_test_of_them(clean, generated):
    ran = bound3d("evaluate", clean, "--truth", generated / "clicks")
    assert (ran.status, "the labels were made from" in ran.err) == (2, True)
