"""Two workers that hold every CPU, on a real MinIO, undisturbed and with processes killed."""

import threading
import uuid

import pytest
import torch

from bound3d_ray.store.files import list_files, read_bytes
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.training.stored_model import StoredModel
from tests.commands import bound3d, train, train_arguments
from tests.minio import wait_for
from tests.nodes import ended
from tests.watched import run_watched

SHORT = (
    *("--set", "training.steps=24", "--set", "training.crop_points=2000"),
    *("--set", "workers.checkpoint_every=4", "--set", "workers.report_every=4"),
    *("--set", "relabel.start=0.25"),
)
TWO = ("--workers", "2", *SHORT)


@pytest.fixture(scope="module")
def bucket(s3, sparse):
    name = uuid.uuid4().hex
    s3.mkdir(name)
    s3.put(f"{sparse}/", f"{name}/labels/", recursive=True)
    return f"s3://{name}"


@pytest.fixture(scope="module")
def undisturbed(cluster, bucket):
    ran = train(f"{bucket}/labels", f"{bucket}/calm", *TWO)
    assert ran.status == 0, ran.err
    assert "Round 1: 3 of 3 scene(s) relabelled" in ran.out
    return f"{bucket}/calm"


def past_the_first_round(run):
    return "events.out.tfevents.0000000008" in list_files(f"{run}/tensorboard")


def assert_alike(run, other):
    weights = (StoredModel.read(f"{folder}/model.safetensors").weights for folder in (run, other))
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    for scene in ("filmed", "plain", "site/deep"):
        assert len({read_bytes(f"{folder}/labels/{scene}.parquet") for folder in (run, other)}) == 1


def test_a_job_on_two_nodes_loses_a_worker_and_gives_the_same_model(undisturbed, bucket, nodes):
    run = f"{bucket}/shaken"
    job = nodes.submit(*train_arguments(f"{bucket}/labels", run, *TWO))
    wait_for(lambda: past_the_first_round(run) or job.poll() is not None, 280)
    workers = nodes.processes("ray::RayTrainWorker")
    assert len({worker.environ()["NODE"] for worker in workers}) == 2
    workers[0].kill()
    ran = ended(job)
    assert ran.status == 0, ran.out
    assert "Resuming after step" in ran.out
    assert_alike(run, undisturbed)
    assert list_files(f"{run}/rounds/1").keys() == list_files(f"{run}/labels").keys()


def test_a_job_that_no_cluster_could_hold_fails_before_any_work(bucket, nodes):
    ran = ended(nodes.submit(*train_arguments(f"{bucket}/labels", f"{bucket}/big", "--workers", 3)))
    assert ran.status == 1
    assert "cannot hold 3 worker(s) with 1 CPU(s) each: it has room for 2" in ran.out
    assert not list_files(f"{bucket}/big/rounds")


def test_a_job_predicts_from_a_bucket_into_a_bucket(undisturbed, bucket, generated, s3, nodes):
    s3.put(f"{generated}/scans/plain.ply", f"{bucket}/plain.ply")
    ran = ended(
        nodes.submit("predict", undisturbed, f"{bucket}/plain.ply", "--out", f"{bucket}/new")
    )
    assert ran.status == 0, ran.out
    assert list(list_files(f"{bucket}/new/labels")) == ["plain.parquet"]


def test_a_killed_driver_changes_nothing(undisturbed, sparse, generated, tmp_path):
    run = tmp_path / "run"
    arguments = train_arguments(sparse, run, *TWO, "--set", "cluster.cpus=2")
    assert run_watched(arguments, tmp_path, lambda: past_the_first_round(run)).status != 0
    early = bound3d("predict", run, generated / "scans", "--out", tmp_path / "early")
    assert "training has not finished" in early.err
    resumed = train(sparse, run, *SHORT)
    assert resumed.status == 0, resumed.err
    assert "Resuming after step" in resumed.out
    assert_alike(run, undisturbed)


def test_training_that_is_taken_over_stops_and_is_not_restarted(bucket):
    run = f"{bucket}/overtaken"

    def take_over():
        wait_for(lambda: list_files(f"{run}/checkpoint.safetensors"), 280)
        RunStore(run).take_over()

    threading.Thread(target=take_over, daemon=True).start()
    ran = train(f"{bucket}/labels", run, "--set", "training.steps=5000")
    assert (ran.status, "Resuming" in ran.out) == (1, False)
    assert "a newer run has taken it over" in ran.err
