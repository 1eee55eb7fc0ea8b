"""Wrong or misplaced credentials stop a command before any work, and are never repeated."""

import itertools
import json
import os
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from bound3d_ray.errors import AccessError, RunStoppedError, redacted, refuse_credentials
from bound3d_ray.store import files, outages, s3
from tests.commands import bound3d, label_arguments
from tests.ports import reserve_port

SECRET = "wJalr/XUtnFEMI+K7MDENG"


@pytest.fixture
def client_with(minio, monkeypatch):
    """A process's first contact with its storage, under other variables."""

    def change(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        s3.buckets.cache_clear()
        outages.storage_exists.clear()

    yield change
    s3.buckets.cache_clear()


@pytest.mark.parametrize(
    "more",
    [
        ["--classes", f"s3://AKIA:{SECRET}@bucket/classes.txt"],
        ["--config", f"https://127.0.0.1/a.yaml?X-Amz-Expires=1&X-Amz-Signature={SECRET}"],
        ["--set", f"data.root=s3://AKIA:{SECRET}@bucket"],
        ["--set", f"cluster.address=ray://me:{SECRET}@127.0.0.1:1"],
        ["--set", f"s3://AKIA:{SECRET}@bucket"],
        ["--set", f"data.root=[s3://AKIA:{SECRET}@bucket"],
    ],
)
def test_credentials_in_a_uri_are_refused_unseen(generated, tmp_path, more):
    ran = bound3d(*label_arguments(generated, *more, out=tmp_path / "out"))
    assert ran.status == 2
    assert "XUtn" not in ran.out + ran.err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "path",
    ["s3://bucket/a:b@c.ply", "ray://127.0.0.1:10001/me@home", "scans/a?key=1", "abfs://a@b/c"],
)
def test_other_paths_are_not_mistaken_for_them(path):
    refuse_credentials(path)
    assert redacted(path) == path


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"AWS_SECRET_ACCESS_KEY": SECRET}, "check the AWS credentials"),
        ({"AWS_ACCESS_KEY_ID": SECRET.replace("/", "")}, "check the AWS credentials"),
        ({"AWS_SESSION_TOKEN": f"{SECRET}\n"}, "s3://"),
        ({"AWS_ENDPOINT_URL": "http://me:XUtnFEMI@127.0.0.1:{port}"}, "s3://"),
        ({"AWS_ENDPOINT_URL": "http://127.0.0.1:{port}"}, "Could not connect"),
    ],
)
def test_a_wrong_key_or_address_stops_the_command(
    generated, empty_bucket, client_with, variables, cause
):
    client_with(**{name: value.format(port=reserve_port()) for name, value in variables.items()})
    ran = bound3d(*label_arguments(generated, out=f"{empty_bucket}/out"))
    assert (ran.status, ran.out) == (2, "")
    assert cause in ran.err
    assert "XUtn" not in ran.err


def test_an_outage_without_end_stops_the_run_and_blames_no_scene(client_with, monkeypatch):
    client_with(AWS_ENDPOINT_URL=f"http://127.0.0.1:{reserve_port()}")
    monkeypatch.setattr(outages, "PATIENCE_SECONDS", 0.5)
    outages.storage_exists.set()
    with pytest.raises(RunStoppedError, match="no answer for .* the same command resumes"):
        files.read_bytes("s3://bucket/room.ply")


@pytest.mark.parametrize(
    ("refusals", "is_node", "works"), [(3, True, True), (8, True, True), (1, False, False)]
)
def test_a_node_outlasts_a_throttled_role(
    empty_bucket, client_with, monkeypatch, refusals, is_node, works
):
    """The instance's metadata service, on loopback. botocore's default is to ask it once."""
    files.write_bytes(path := f"{empty_bucket}/room", b"points")
    role = {
        "AccessKeyId": os.environ["AWS_ACCESS_KEY_ID"],
        "SecretAccessKey": os.environ["AWS_SECRET_ACCESS_KEY"],
        "Token": "",
        "Expiration": "2999-01-01T00:00:00Z",
    }
    asked = itertools.count()

    class Metadata(BaseHTTPRequestHandler):
        def do_GET(self):
            is_list = self.path.endswith("/")
            self.send_response(429 if is_list and next(asked) < refusals else 200)
            self.end_headers()
            self.wfile.write(json.dumps(role).encode() if self.path.endswith("role") else b"role")

        do_PUT = do_GET  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Metadata) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.delenv(name)
        client_with(
            AWS_EC2_METADATA_SERVICE_ENDPOINT=f"http://127.0.0.1:{server.server_port}",
            AWS_EC2_METADATA_DISABLED="false",
            AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        )
        if is_node:
            outages.storage_exists.set()
        with nullcontext() if works else pytest.raises(AccessError, match="credentials"):
            assert files.read_bytes(path) == b"points"
        server.shutdown()


def test_no_stored_file_holds_the_key(cluster, bucket):
    ran = bound3d(*label_arguments(bucket))
    stored = [files.read_bytes(entry.path) for entry in files.list_files(f"{bucket}/out").values()]
    assert (ran.status, len(stored) > 12) == (0, True)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        assert os.environ[name].encode() not in b"".join(stored) + (ran.out + ran.err).encode()
