"""Google Cloud Storage and Azure Blob Storage, against their emulators on loopback."""

import base64
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bound3d_ray.store import files
from tests.commands import bound3d, label_arguments, table
from tests.minio import wait_for
from tests.nodes import ROOT
from tests.ports import reserve_port

pytestmark = pytest.mark.services
AZURITE = shutil.which("azurite-blob", path=ROOT / ".venv/azurite/node_modules/.bin")


@contextmanager
def serving(command, port, folder, **variables):
    def is_open():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, env=os.environ | variables, **quiet) as server:
        try:
            wait_for(is_open, 60)
            yield
        finally:
            server.kill()


@pytest.fixture(params=["gs", "abfs"])
def root(request, monkeypatch, tmp_path):
    port, key = reserve_port(), base64.b64encode(os.urandom(64)).decode()
    if request.param == "gs":
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        options = {"token": "anon", "project": "test", "endpoint_url": f"http://127.0.0.1:{port}"}
        command = [sys.executable, "-m", "gcp_storage_emulator", "start", "--in-memory"]
        command += ["--host=127.0.0.1", f"--port={port}"]
    else:
        if not AZURITE:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("no Azurite; see `make setup`")
        place = f"BlobEndpoint=http://127.0.0.1:{port}/test"
        options = {"connection_string": f"AccountName=test;AccountKey={key};{place}"}
        command = [AZURITE, f"--blobPort={port}", "--inMemoryPersistence", "--disableTelemetry"]
        command += ["--skipApiVersionCheck"]
    monkeypatch.setitem(fsspec.config.conf, request.param, options)
    with serving(command, port, tmp_path, AZURITE_ACCOUNTS=f"test:{key}"):
        fsspec.filesystem(request.param).mkdir("rooms")
        yield f"{request.param}://rooms"


def test_scans_are_labelled_there_and_an_edit_of_the_same_size_is_noticed(root, generated, clean):
    for name, entry in files.list_files(str(generated)).items():
        if "filmed" not in name:
            files.write_bytes(f"{root}/{name}", files.read_bytes(entry.path))
    ran = bound3d(*label_arguments(root))
    assert (ran.status, "2 labelled" in ran.out) == (0, True), ran.err
    stored = pq.read_table(pa.BufferReader(files.read_bytes(f"{root}/out/labels/plain.parquet")))
    assert stored["x"] == table(clean, "plain")["x"]
    assert "2 reused" in bound3d(*label_arguments(root)).out

    scan = bytearray(files.read_bytes(f"{root}/scans/plain.ply"))
    scan[-1] ^= 1
    files.write_bytes(f"{root}/scans/plain.ply", bytes(scan))
    assert "1 labelled, 1 reused" in bound3d(*label_arguments(root)).out
    files.remove(f"{root}/scans/site/deep.ply")
    files.remove(f"{root}/clicks/site/deep.csv")
    assert bound3d(*label_arguments(root)).status == 0
    assert [*files.list_files(f"{root}/out/labels")] == ["plain.parquet"]
    for command in ("report",), ("export", "--format", "las", "--out", f"{root}/las"):
        ran = bound3d(command[0], f"{root}/out", *command[1:])
        assert ran.status == 0, ran.err
    assert bound3d("inspect", f"{root}/las").status == 0
    assert files.list_folder(f"{root}/scans")[0] == [*files.list_files(f"{root}/scans").values()]
