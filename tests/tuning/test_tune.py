"""`bound3d tune`, as a user runs it."""

import csv
import json
import shutil
import uuid
from unittest import mock

import cv2
import pytest
import ray
import yaml

from bound3d_ray import api
from bound3d_ray.config.loading import Config, load_config
from bound3d_ray.store.fence import Fence
from bound3d_ray.store.files import list_files
from bound3d_ray.tuning.store import SearchStore
from bound3d_ray.tuning.trials import Score, Trial
from tests.commands import bound3d, contents, label

POOR = {"rounds": {"boundary_threshold": 1, "core_threshold": 1}, "rays": {"count": 0}}
SPACE = {
    "rounds.boundary_threshold": {"low": 0.5, "high": 0.999, "log": True},
    "rounds.core_threshold": {"low": 0.6, "high": 0.999},
}


def write_search(folder, root, start=POOR, **search):
    search = {"trials": 10, "draws": 2, "space": SPACE} | search
    data = {"root": str(root), "classes": "classes.txt", "out": str(folder)}
    (folder / "search.yaml").write_text(yaml.safe_dump(start | {"data": data, "search": search}))
    return folder / "search.yaml"


def trials(folder):
    return list(csv.DictReader((folder / "tune/trials.csv").read_text().splitlines()))


def true_scores(generated, out, *more):
    assert (
        label(
            generated, "--set", "pictures=false", "--set", "collection.sample=0", *more, out=out
        ).status
        == 0
    )
    return json.loads(bound3d("evaluate", out, "--truth", generated / "truth", "--json").out)


@pytest.fixture(scope="module")
def searched(cluster, generated, tmp_path_factory):
    folder = tmp_path_factory.mktemp("searched")
    ran = bound3d("tune", write_search(folder, generated))
    assert ran.status == 0, ran.err
    return folder, ran.out


def test_held_out_clicks_lead_from_poor_settings_to_good_labels(searched, generated, tmp_path):
    folder, printed = searched
    after = true_scores(generated, tmp_path, "--config", folder / "tune/best.yaml")
    assert after["miou"] > 80 > 2 * float(trials(folder)[0]["miou"])

    rows, best = trials(folder), load_config(f"{folder}/tune/best.yaml")
    assert {row["state"] for row in rows} == {"finished", "stopped"}
    assert (len(rows), float(rows[0]["rounds.core_threshold"])) == (10, 1)
    top = max((row for row in rows if row["state"] == "finished"), key=lambda r: float(r["miou"]))
    assert best.rounds.core_threshold == float(top["rounds.core_threshold"])
    assert best.rays.count == 0
    assert "boundary_threshold must not exceed core_threshold" in printed
    assert cv2.imread(f"{folder}/tune/trials.png").std() > 10


def test_a_search_cut_off_in_a_bucket_ends_as_an_undisturbed_one(searched, s3):
    s3.mkdir(bucket := uuid.uuid4().hex)
    out = f"s3://{bucket}/tune"
    arguments = "tune", searched[0] / "search.yaml", "--out", out
    write_trial = SearchStore.write_trial

    def overtaken_in_mid_trial(store, trial):
        write_trial(store, trial)
        if (trial.number, len(trial.scores)) == (2, 1):
            Fence.take(out)

    with mock.patch.object(SearchStore, "write_trial", overtaken_in_mid_trial):
        ran = bound3d(*arguments, "--set", "search.trials=4")
    assert (ran.status, "a newer run has taken it over" in ran.err) == (1, True), ran.err
    resumed = bound3d(*arguments)
    assert resumed.status == 0, resumed.err
    assert ("Trial 1 " in resumed.out, "Trial 2 " in resumed.out) == (False, True)
    for name in ("trials.csv", "best.yaml"):
        assert s3.cat_file(f"{out}/{name}") == (searched[0] / "tune" / name).read_bytes()


def test_trials_use_the_stored_class_model_and_skip_scenes_without_clicks(cluster, rooms, tmp_path):
    (rooms / "clicks/filmed.csv").unlink()
    file = write_search(tmp_path, rooms, {}, trials=1, stages=1)
    assert label(rooms, out=tmp_path / "label").status == 0
    ran = bound3d("tune", file, "--truth", rooms / "truth")
    assert (ran.status, "in 2 scene(s)" in ran.out, "the class model in" in ran.out) == (0, 1, 1)
    scores = api.evaluate(tmp_path / "label", rooms / "truth", scenes=["plain", "site/deep"]).scores
    assert all(float(trials(tmp_path)[0][name]) == getattr(scores, name) for name in Score._fields)


def test_a_changed_search_is_refused(searched, generated, tmp_path):
    out = shutil.copytree(searched[0] / "tune", tmp_path / "tune")
    command, before = ["tune", searched[0] / "search.yaml", "--out", out], contents(out / "trials")
    clicks = shutil.copytree(generated / "clicks", tmp_path / "clicks")
    (clicks / "plain.csv").write_text("index,label\n5,wall\n")
    for change, message in (
        (("--set", "search.space={fill.reach: [1, 2]}"), "search.space="),
        (("--set", "rays.count=4"), "rays.count=0 (not 4)"),
        (("--set", "search.stages=2"), "search.stages=3 (not 2)"),
        (("--truth", generated / "truth"), "score=held-out clicks (not truth)"),
        (("--set", f"data.clicks={clicks}"), "other scans, clicks or truth"),
    ):
        ran = bound3d(*command, *change)
        assert (ran.status, message in ran.err, "--restart" in ran.err) == (2, True, True), ran.err
    assert contents(out / "trials") == before


def test_truth_scores_as_evaluate_does_and_failures_are_reported(searched, rooms, tmp_path):
    shutil.copytree(searched[0] / "tune", tmp_path / "tune")
    shutil.copytree(rooms / "truth/plain", rooms / "truth/broken")
    shutil.copy(rooms / "clicks/plain.csv", rooms / "clicks/broken.csv")
    (rooms / "scans/broken.ply").write_text("ply\n")
    x, y, z, name = (rooms / "clicks/plain.csv").read_text().splitlines()[1].split(",")
    (rooms / "clicks/plain.csv").write_text(f"x,y,z,label\n{x},{y},{float(z) + 0.002},{name}\n")
    space = {"cloud.voxel": [0.08], "clicks.snap_distance": [0.001, 0.1]}
    file = write_search(tmp_path, rooms, {}, space=space, stages=1)
    ran = bound3d("tune", file, "--truth", rooms / "truth", "--restart")
    assert (ran.status, "Failed broken" in ran.err, "no other settings" in ran.out) == (1, 1, 1)

    failed, coarse = sorted(trials(tmp_path)[1:], key=lambda row: row["state"])
    assert (failed["state"], "no usable click" in failed["note"]) == ("failed", True)
    (rooms / "scans/broken.ply").unlink()
    scores = true_scores(rooms, tmp_path / "out", "--config", file, "--set", "cloud.voxel=0.08")
    assert all(float(coarse[name]) == scores[name] for name in Score._fields)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            ["search.space={rounds.core_threshold: {low: 0, high: 0.5}}"],
            "0.0 to 0.5 can never be tried",
        ),
        (["search.space={loss.click: [1, 2]}", "search.target=labels"], "loss.click cannot change"),
        (["search.space={training.epochs: [1, 2]}", "training.steps=5"], "training.steps is set"),
        (
            ["search.space={views.max_depth: [1, 2]}", "data.scans=scans/site"],
            "no scene has frames",
        ),
        (["search.target=network", "data.scans=scans/site"], "another to be scored on"),
        (["search.space={model.backbone: [small, huge]}"], "'huge' is none of"),
        (["data.clicks=all"], "nothing to search"),
    ],
)
def test_a_pointless_search_is_refused_before_any_work(generated, tmp_path, overrides, message):
    file = write_search(tmp_path, generated)
    ran = bound3d("tune", file, *(part for one in overrides for part in ("--set", one)))
    assert (ran.status, message in ran.err) == (2, True), ran.err
    assert list(tmp_path.iterdir()) == [file]


def test_a_training_that_falls_behind_stops_and_frees_both_cpus(cluster, rooms, tmp_path):
    """The earlier trials are made up, since each start of Ray Train is slow."""
    start = {
        "model": {"voxel": 0.15},
        "training": {"steps": 30, "crop_points": 5000},
        "relabel": {"maximum": 1},
        "prediction": {"passes": 1, "forest": 0},  # the forests would be as good at once
    }
    (rooms / "held.txt").write_text("plain\n")
    search = {"trials": 4, "stages": 2, "validation_scenes": "held.txt"}
    file = write_search(tmp_path, rooms, start, space={"loss.click": [0, 1, 2, 0.3]}, **search)
    store = SearchStore(f"{tmp_path}/tune")
    store.describe_search(Config(), {})
    for n in range(3):
        store.write_trial(Trial(n, {"loss.click": n}, {}, "finished", [Score(99, 100, 99)] * 2))
    ran = bound3d("tune", file)
    assert ran.status == 0, ran.out + ran.err

    last = trials(tmp_path)[-1]
    assert (last["state"], last["stages"], last["loss.click"]) == ("stopped", "1", "0.3")
    assert 10 < float(last["miou"]) < 99
    [curves] = list_files(store.work("trials"))
    assert curves.endswith("0015")  # the step that it paused at
    assert ray.get(ray.remote(num_cpus=2)(lambda: True).remote(), timeout=60)
