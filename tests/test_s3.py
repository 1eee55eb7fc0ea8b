"""From and to a real MinIO."""

import io
import json

import pyarrow.parquet as pq
import pytest

from tests.commands import bound3d, label, table

pytestmark = pytest.mark.usefixtures("cluster")


def summary_in(s3, bucket):
    return json.loads(s3.cat_file(f"{bucket}/out/summary.json"))


def test_a_bucket_gives_what_a_folder_gives(s3, bucket, generated, clean):
    s3.pipe_file(f"{bucket}/scans-old/stray.ply", b"shares a prefix with scans/")
    assert label(bucket).status == 0
    for scene in ("filmed", "plain", "site/deep"):
        stored = pq.read_table(io.BytesIO(s3.cat_file(f"{bucket}/out/labels/{scene}.parquet")))
        assert stored == table(clean, scene)
    remote = bound3d("evaluate", f"{bucket}/out", "--truth", f"{bucket}/truth", "--json")
    assert remote == bound3d("evaluate", clean, "--truth", generated / "truth", "--json")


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
