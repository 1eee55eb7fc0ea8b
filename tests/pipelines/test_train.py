"""`bound3d train` and `run`, as a user runs them."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from bound3d_ray.config.loading import Choices
from bound3d_ray.pipelines.training.plan import TrainRequest, plan_training
from bound3d_ray.pipelines.training.sources import training_config
from bound3d_ray.store.files import list_files
from bound3d_ray.training import stream
from tests.commands import QUICK, bound3d, contents, label, names, summary, table, train

SCENES = ("filmed", "plain", "site/deep")


def scores(out, generated):
    return json.loads(bound3d("evaluate", out, "--truth", generated / "truth", "--json").out)


def test_the_last_round_is_denser_and_keeps_rows_and_clicks(trained, sparse, generated):
    run = trained[0]
    before, after = scores(sparse, generated), scores(run, generated)
    assert after["coverage"] > before["coverage"] + 2
    assert after["purity"] > 97
    for scene in SCENES:
        old, new = table(sparse, scene), table(run, scene)
        assert new.schema == old.schema
        assert new.select(["x", "y", "z", "red"]) == old.select(["x", "y", "z", "red"])
        clicked = np.array(old["origin"].to_pylist()) == "click"
        assert ((np.array(new["origin"].to_pylist()) == "click") == clicked).all()
        assert (names(run, scene) == names(sparse, scene))[clicked].all()
        assert (run / "rounds/1" / f"{scene}.parquet").exists()
        assert len(summary(run)["arrival_rates"][scene]) > len(
            summary(sparse)["arrival_rates"][scene]
        )


def test_measures_reach_the_terminal_and_tensorboard(trained):
    run, printed = trained
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    losses = events.Scalars("train/loss")
    assert [event.step for event in losses] == list(range(10, 61, 10))
    assert losses[-1].value < 0.75 * losses[0].value
    assert f"Step 60/60: loss {losses[-1].value:.3g}, click" in printed
    assert f"arrival rate {events.Scalars('rounds/arrival_rate')[0].value:.3f}" in printed


def test_a_finished_run_is_left_as_it_is(trained, sparse, tmp_path):
    run = shutil.copytree(trained[0], tmp_path / "run")
    (run / "labels/plain.parquet").unlink()
    ran = train(sparse, run, "--set", "workers.report_every=7")
    assert (ran.status, summary(run)["labelled"]) == (0, ["plain"])
    assert "already finished" in ran.out
    assert table(run, "plain") == table(trained[0], "plain")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (["--set", "loss.core_leak=0.9"], "holds a run with loss.core_leak="),
        (["--workers", "2"], "holds a run with 1 worker"),
        (["--scenes", "{folder}/some.txt"], "other labels or scenes"),
        (["--set", "cloud.voxel=0.05"], "was labelled with cloud.voxel=0.03 (not 0.05)"),
    ],
)
def test_a_changed_run_never_resumes_the_old_one(trained, sparse, tmp_path, change, message):
    (tmp_path / "some.txt").write_text("plain\n")
    before = contents(trained[0])
    ran = train(sparse, trained[0], *(part.format(folder=tmp_path) for part in change))
    assert ran.status == 2
    assert message in ran.err
    assert contents(trained[0]) == before


def test_other_labels_never_resume_the_old_run(trained, clean):
    assert "rounds.core_threshold=0.995" in train(clean, trained[0]).err


def test_no_command_writes_over_anothers_results(trained, sparse, generated, tmp_path):
    run, scans = trained[0], generated / "scans"
    (tmp_path / "model.safetensors").write_text("somebody's")
    before = contents(run), contents(sparse), contents(tmp_path)
    for ran in (
        train(sparse, sparse, "--restart"),
        train(sparse, sparse / "labels"),
        train(sparse, tmp_path, "--restart"),
        label(generated, out=run),
        bound3d("predict", run, scans, "--out", sparse),
        bound3d("predict", run, scans, "--out", run),
    ):
        assert ran.status == 2
        assert "choose a new --out" in ran.err
    assert (contents(run), contents(sparse), contents(tmp_path)) == before
    assert "not the results of `label`" in train(run, tmp_path / "again").err


def test_a_restart_discards_the_run_and_a_damaged_scene_fails_alone(trained, sparse, tmp_path):
    labels, run = (
        shutil.copytree(folder, tmp_path / folder.name) for folder in (sparse, trained[0])
    )
    # As the first release wrote it.
    described = json.loads((labels / "run.json").read_text())
    del described["command"]
    (labels / "run.json").write_text(json.dumps(described))
    (labels / "boundaries/plain.npz").write_bytes(b"damaged")
    (labels / "records/filmed.json").unlink()
    ran = train(labels, run, "--restart", "--set", "training.steps=2")
    assert ran.status == 1
    assert "boundaries/plain.npz" in summary(run)["failures"]["plain"]
    assert "labels/filmed.parquet" in summary(run)["failures"]["filmed"]
    assert list(list_files(f"{run}/labels")) == ["site/deep.parquet"]
    assert EventAccumulator(str(run / "tensorboard")).Reload().Scalars("train/loss")[-1].step == 2


def test_a_diverging_run_stops_and_writes_no_model(sparse, tmp_path):
    wild = "training={optimizer: sgd, learning_rate: 1.0e+30}"
    ran = train(sparse, tmp_path, "--set", wild, "--set", "workers.restarts=0")
    assert ran.status == 1
    assert "lower training.learning_rate" in ran.err
    assert not list(tmp_path.glob("[mc]*.safetensors"))


@pytest.mark.parametrize(("megabytes", "most_reads"), [(100, 1), (0, 4)])
def test_scenes_come_equally_often_through_a_bounded_cache(
    trained, sparse, tmp_path, monkeypatch, megabytes, most_reads
):
    chosen = [f"workers.cache_megabytes={megabytes}", "workers.prefetch=1"]
    config = training_config(
        [str(sparse)], Choices.read(overrides=[*chosen, "training.crop_points=500"])
    )
    training = plan_training(TrainRequest([str(sparse)], str(tmp_path)), config).training
    paths, reads, read = (
        [f"{trained[0]}/rounds/0/{s}.parquet" for s in SCENES],
        [],
        stream.read_sample,
    )
    monkeypatch.setattr(
        stream, "read_sample", lambda p, classes: reads.append(p) or read(p, classes)
    )
    assert len(list(stream.batches(training, paths, 0, range(12)))) == 12
    assert Counter(reads) == dict.fromkeys(paths, most_reads)


def test_run_does_it_all_and_full_supervision_gets_no_rounds(rooms, tmp_path):
    (rooms / "train.txt").write_text("plain\nfilmed\nbroken\n")
    (rooms / "scans/broken.ply").write_text("ply\n")
    (rooms / "val.txt").write_text("site/deep\n")
    data = {"root": str(rooms), "clicks": "all", "classes": "classes.txt", "truth": "truth"}
    data |= {"train_scenes": "train.txt", "predict_scenes": "val.txt", "out": f"{tmp_path}/out"}
    (tmp_path / "run.yaml").write_text(json.dumps({"data": data, **QUICK}))
    wrong = bound3d("run", tmp_path / "run.yaml", "--set", "data.predict_scenes=absent.txt")
    assert (wrong.status, (tmp_path / "out").exists()) == (2, False)

    ran = bound3d("run", tmp_path / "run.yaml", "--set", "model.colour=false")
    out = tmp_path / "out"
    assert (ran.status, list(summary(out / "label")["failures"])) == (1, ["broken"])
    assert summary(out / "train")["labelled"] == ["filmed", "plain"]
    assert summary(out / "predict")["labelled"] == ["site/deep"]
    assert (names(out / "train", "plain") == names(out / "label", "plain")).all()
    assert [path.name for path in (out / "train/rounds").iterdir()] == ["0"]
    unseen = scores(out / "predict", rooms)
    assert unseen["purity"] > 80
    assert f"1 scene(s): coverage 100.0, purity {unseen['purity']}" in ran.out
