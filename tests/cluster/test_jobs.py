"""`ray job submit` on a head and two nodes that share only MinIO, with faults along the way."""

import io
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from bound3d_ray.config.loading import load_config
from bound3d_ray.store.files import list_files, read_bytes
from tests.commands import bound3d, label_arguments, summary, table
from tests.minio import add_copies, wait_for
from tests.nodes import ROOT, Nodes, ended
from tests.watched import kill

COPIES = [f"copy{number}" for number in range(8)]
ORIGINALS = ["filmed", "plain", "site/deep"]
PROBE = """
import os, time
from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.loading import ClusterSettings
first = os.open(".", os.O_RDONLY)
with ray_session(ClusterSettings()):
    print("replaced:", not os.path.samestat(os.stat(first), os.stat(".")))
    for _ in range(200):
        os.stat("bound3d_ray/pipelines/train.py")
        time.sleep(0.01)
"""


@pytest.fixture
def job(s3, bucket, nodes):
    add_copies(s3, bucket, COPIES)
    nodes.take_start_counts()
    return lambda: nodes.submit(*label_arguments(bucket))


@pytest.fixture(scope="module")
def clean(generated, tmp_path_factory):
    """The results for the same scenes, made in this process."""
    root = shutil.copytree(generated, tmp_path_factory.mktemp("copies") / "rooms")
    for name in COPIES:
        shutil.copy(root / "scans/plain.ply", root / f"scans/{name}.ply")
        shutil.copy(root / "clicks/plain.csv", root / f"clicks/{name}.csv")
    assert bound3d(*label_arguments(root)).status == 0
    return root / "out"


def assert_undisturbed(bucket, clean):
    assert len(list_files(f"{bucket}/out/records")) == len(COPIES + ORIGINALS)
    for scene in COPIES + ORIGINALS:
        stored = pq.read_table(io.BytesIO(read_bytes(f"{bucket}/out/labels/{scene}.parquet")))
        assert stored == table(clean, scene)


def repeated(nodes):
    return {scene: count for scene, count in nodes.take_start_counts().items() if count > 1}


@pytest.mark.parametrize("command", ["label", "train", "predict", "run", "tune"])
def test_a_job_takes_its_commands_arguments(command):
    script = [sys.executable, f"jobs/{command}.py", "--help"]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output(script, cwd=ROOT, env=environment, text=True)
    assert printed.split() == bound3d(command, "--help").out.split()


def test_killed_workers_and_actors_cost_one_scene_and_bad_scenes_fail_alone(
    job, nodes, s3, bucket, clean
):
    add_copies(s3, bucket, ["crashing", "greedy"])
    nodes.close_gates("copy2", "copy5")
    running = job()
    with nodes.held_at("copy2") as (_, worker):
        worker.kill()
    with nodes.held_at("copy5"):
        kill(wait_for(lambda: nodes.processes("ray::ArrivalLedger")))
    ran = ended(running)
    assert ran.status == 1, ran.out
    assert "13/13 scenes done" in ran.out
    assert "\x1b" not in ran.out[ran.out.index("1/13 scenes") : ran.out.index("Results:")]
    assert "Failed crashing: its task did not finish: its worker crashed" in ran.out
    assert "The same in 1 more scene(s): greedy" in ran.out
    assert {node for _, node, _ in nodes.starts()} == nodes.running.keys() - {"127.0.0.2"}
    assert repeated(nodes) == {"copy2": 2, "sample:crashing": 3, "sample:greedy": 3}
    assert_undisturbed(bucket, clean)
    rates = json.loads(read_bytes(f"{bucket}/out/summary.json"))["arrival_rates"]
    assert rates == summary(clean)["arrival_rates"]


def test_a_job_outlasts_an_outage_and_a_node(job, nodes, minio, bucket, clean):
    nodes.close_gates("sample:copy2", "filmed")
    running = job()
    with nodes.held_at("sample:copy2"):
        minio.close()
    time.sleep(6)  # longer than the S3 client's own retries
    minio.start()
    with nodes.held_at("filmed") as (node, _):
        nodes.remove(node)
    ran = ended(running)
    nodes.add()
    assert ran.status == 0, ran.out
    assert repeated(nodes) == {"filmed": 2}
    assert_undisturbed(bucket, clean)


def test_a_job_resumes_straight_after_its_driver_is_killed(job, nodes, bucket, clean):
    nodes.close_gates("copy4", "copy5")
    running = job()
    with nodes.held_at("copy4") as (_, first), nodes.held_at("copy5") as (_, second):
        finished = len(list_files(f"{bucket}/out/records"))
        kill(nodes.processes("python jobs/label.py"))
        again = job()
        wait_for(lambda: not first.is_running() and not second.is_running())
    assert ended(running).status == 1
    ran = ended(again)
    assert (ran.status, finished >= 4) == (0, True), ran.out
    assert f"{11 - finished} labelled, {finished} reused" in ran.out
    assert repeated(nodes) == {"copy4": 2, "copy5": 2}
    assert_undisturbed(bucket, clean)


def test_a_search_runs_as_a_job(nodes, bucket, s3):
    search = "search={trials: 2, stages: 1, draws: 1, space: {rounds.core_threshold: [1, 0.8]}}"
    data = f"data={{root: '{bucket}', out: '{bucket}/out'}}"
    s3.pipe_file(f"{bucket}/search.yaml", b"rounds: {boundary_threshold: 0.8, core_threshold: 1}\n")
    ran = ended(nodes.submit("tune", f"{bucket}/search.yaml", "--set", search, "--set", data))
    assert (ran.status, "Trials: 2 finished" in ran.out) == (0, True), ran.out
    assert load_config(f"{bucket}/out/tune/best.yaml").rounds.core_threshold == 0.8
    assert read_bytes(f"{bucket}/out/tune/trials.png").startswith(b"\x89PNG")


@pytest.mark.services
def test_a_job_outlasts_a_node_that_unpacks_its_code_over_it(s3_environment):
    with closing(Nodes()) as nodes:
        nodes.share_temporary_folder()
        (nodes.folder / "code/jobs/probe.py").write_text(PROBE)
        ran = ended(nodes.start(workers=1).submit("probe"))
    assert (ran.status, "replaced: True" in ran.out) == (0, True), ran.out
