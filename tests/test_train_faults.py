"""Two workers that hold every CPU, on a real MinIO, undisturbed and with processes killed."""

import threading
import time
import uuid

import psutil
import pytest
import torch

from bound3d_ray.segmenter import StoredModel
from bound3d_ray.store.files import list_files, read_bytes
from tests.commands import bound3d, train, train_arguments
from tests.watched import kill, run_watched

TWO = ("--workers", "2")


@pytest.fixture(scope="module")
def bucket(s3, sparse):
    name = uuid.uuid4().hex
    s3.mkdir(name)
    s3.put(f"{sparse}/", f"{name}/labels/", recursive=True)
    return f"s3://{name}"


@pytest.fixture(scope="module")
def undisturbed(bucket):
    ran = train(f"{bucket}/labels", f"{bucket}/calm", *TWO)
    assert ran.status == 0, ran.err
    assert "Round 1: 3 of 3 scene(s) relabelled" in ran.out
    return f"{bucket}/calm"


def past_the_first_round(run):
    return "events.out.tfevents.0000000040" in list_files(f"{run}/tensorboard")


def assert_alike(run, other):
    weights = (StoredModel.read(f"{own}/model.safetensors").weights for own in (run, other))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    for scene in ("filmed", "plain", "site/deep"):
        assert len({read_bytes(f"{own}/labels/{scene}.parquet") for own in (run, other)}) == 1


def test_a_model_in_a_bucket_predicts_into_a_bucket(undisturbed, bucket, generated):
    ran = bound3d("predict", undisturbed, generated / "scans/plain.ply", "--out", f"{bucket}/new")
    assert ran.status == 0, ran.err
    assert list(list_files(f"{bucket}/new/labels")) == ["plain.parquet"]


def test_a_killed_worker_changes_nothing(undisturbed, bucket):
    run = f"{bucket}/shaken"

    def kill_a_worker():
        while not past_the_first_round(run):
            time.sleep(0.05)
        family = psutil.Process().children(recursive=True)
        alive = (process for process in family if process.status() != psutil.STATUS_ZOMBIE)
        kill([next(p for p in alive if "RayTrainWorker" in " ".join(p.cmdline()))])

    threading.Thread(target=kill_a_worker, daemon=True).start()
    ran = train(f"{bucket}/labels", run, *TWO)
    assert ran.status == 0, ran.err
    assert "Resuming after step" in ran.out
    assert_alike(run, undisturbed)


def test_a_killed_driver_changes_nothing(undisturbed, sparse, generated, tmp_path):
    run = tmp_path / "run"
    arguments = train_arguments(sparse, run, *TWO, "--set", "cluster.cpus=2")
    assert run_watched(arguments, tmp_path, lambda: past_the_first_round(run)).status != 0
    early = bound3d("predict", run, generated / "scans", "--out", tmp_path / "early")
    assert "training has not finished" in early.err
    resumed = train(sparse, run)
    assert resumed.status == 0, resumed.err
    assert "Resuming after step" in resumed.out
    assert_alike(run, undisturbed)
