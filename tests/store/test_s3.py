"""From and to a real MinIO."""

import io
import json
from unittest import mock

import pyarrow.parquet as pq

from bound3d_ray.cluster.resources import Cluster
from bound3d_ray.pipelines.labelling.scene_reading import SceneJob
from tests.commands import bound3d, label, table
from tests.minio import add_copies


def summary_in(s3, bucket):
    return json.loads(s3.cat_file(f"{bucket}/out/summary.json"))


def test_a_bucket_gives_what_a_folder_gives(s3, bucket, generated, clean):
    s3.pipe_file(f"{bucket}/scans-old/stray.ply", b"shares a prefix with scans/")
    assert label(bucket).status == 0
    for scene in ("filmed", "plain", "site/deep"):
        stored = pq.read_table(io.BytesIO(s3.cat_file(f"{bucket}/out/labels/{scene}.parquet")))
        assert stored == table(clean, scene)
    remote = bound3d("evaluate", f"{bucket}/out", "--truth", f"{bucket}/truth", "--json")
    assert remote.out == bound3d("evaluate", clean, "--truth", generated / "truth", "--json").out


def test_a_rerun_redoes_the_objects_that_changed(s3, bucket):
    label(bucket)
    s3.pipe_file(f"{bucket}/clicks/plain.csv", b"index,label\n5,wall\n")
    s3.pipe_file(f"{bucket}/scans/site/deep.ply", b"ply\n")
    ran = label(bucket)
    said = summary_in(s3, bucket)
    assert (ran.status, said["labelled"], said["reused"]) == (1, ["plain"], ["filmed"])
    assert f"{bucket}/scans/site/deep.ply: truncated" in said["failures"]["site/deep"]


def test_a_lone_object_is_a_scene(s3, bucket):
    scan, clicks = f"{bucket}/scans/plain.ply", f"{bucket}/clicks/plain.csv"
    assert bound3d("label", scan, "--clicks", clicks, "--out", f"{bucket}/out/").status == 0
    assert summary_in(s3, bucket)["labelled"] == ["plain"]


def test_a_wrong_bucket_stops_the_command(s3, generated):
    ran = label(generated, out="s3://absent-bucket/out")
    assert ran.status == 2
    assert "s3://absent-bucket/out" in ran.err


def test_a_rerun_with_nothing_to_do_makes_no_request_for_a_scene(s3, bucket, minio):
    def reads_of_a_rerun():
        assert label(bucket).status == 0
        before = minio.requests()["GetObject"]
        assert "0 labelled" in label(bucket).out
        return minio.requests()["GetObject"] - before

    few = reads_of_a_rerun()
    add_copies(s3, bucket, ["a", "b", "c"])
    assert reads_of_a_rerun() == few > 0


def test_the_index_hides_no_change_and_may_be_lost(s3, bucket):
    label(bucket)
    s3.pipe_file(f"{bucket}/out/records/plain.json", b"{")
    s3.rm_file(f"{bucket}/out/pictures/site/deep.png")
    clicks = f"{bucket}/clicks/filmed.csv"
    s3.pipe_file(clicks, s3.cat_file(clicks) + b"\n")  # another file with the same clicks
    assert "2 labelled, 1 reused" in label(bucket).out
    s3.pipe_file(f"{bucket}/out/records.jsonl.gz", b"damaged")
    assert "0 labelled, 3 reused" in label(bucket).out
    assert "3 labelled" in label(bucket, "--set", "rays.count=8").out


def test_the_ways_of_a_large_run_give_the_same_labels(cluster, s3, bucket, tmp_path, monkeypatch):
    """Tasks read the clicks, scenes share a task, and several actors grant the rounds."""
    monkeypatch.setattr("bound3d_ray.cluster.reading.FROM_ITEMS", 2)
    monkeypatch.setattr("bound3d_ray.cluster.reading._PART", 5)
    monkeypatch.setattr("bound3d_ray.cluster.each_scene.CPUS_PER_BUNDLED_SCENE", 1)
    monkeypatch.setattr("bound3d_ray.cluster.each_scene._LEAST_TASKS_PER_CPU", 1)
    monkeypatch.setattr("bound3d_ray.cluster.ledgers._CPUS_PER_ACTOR", 1)
    add_copies(s3, bucket, [f"copy{number}" for number in range(7)])
    s3.pipe_file(f"{bucket}/scans/copy0.ply", b"ply\n")
    s3.pipe_file(f"{bucket}/clicks/copy1.csv", b"")
    assert label(bucket, "--set", "cluster.executor=local", out=tmp_path).status == 1
    with mock.patch.object(Cluster, "task", autospec=True, side_effect=Cluster.task) as task:
        assert label(bucket).status == 1
    bundles = [call.args[5] for call in task.call_args_list if call.kwargs["name"] == "run_scenes"]
    assert any(isinstance(bundle[0][0], list) for bundle in bundles)
    assert any(isinstance(bundle[0][0], SceneJob) and len(bundle) > 1 for bundle in bundles)
    said = summary_in(s3, bucket)
    assert (list(said["failures"]), len(said["labelled"])) == (["copy0", "copy1"], 8)
    for scene in said["labelled"]:
        stored = pq.read_table(io.BytesIO(s3.cat_file(f"{bucket}/out/labels/{scene}.parquet")))
        assert stored == table(tmp_path, scene)
