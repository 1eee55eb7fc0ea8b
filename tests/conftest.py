import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import fsspec
import pytest
from hypothesis import settings

from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config import ClusterSettings
from bound3d_ray.synthetic.collection import write_room
from bound3d_ray.synthetic.room import Room
from tests.commands import contents, label, train

settings.register_profile("quick", deadline=None, derandomize=True, database=None, max_examples=60)
settings.load_profile("quick")

for variable in [name for name in os.environ if name.startswith("AWS_")] + ["RAY_ADDRESS"]:
    os.environ.pop(variable, None)  # the tests must never reach a developer's own bucket or cluster
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull}


@pytest.fixture(scope="session")
def s3_environment():
    """Set before Ray starts, since its workers inherit it. Only `bucket` starts the server."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    os.environ |= {
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ACCESS_KEY_ID": "test-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret-key",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    return address


@pytest.fixture(scope="session")
def cluster(s3_environment):
    with ray_session(ClusterSettings(cpus=2)):
        yield


@pytest.fixture(scope="session")
def minio(s3_environment, tmp_path_factory):
    program = shutil.which("minio") or shutil.which("minio", path=f"{sys.prefix}/minio/bin")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no MinIO; `make setup` gets it")
    folder = tmp_path_factory.mktemp("minio")
    environment = os.environ | {
        "HOME": str(folder),
        "MINIO_ROOT_USER": os.environ["AWS_ACCESS_KEY_ID"],
        "MINIO_ROOT_PASSWORD": os.environ["AWS_SECRET_ACCESS_KEY"],
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }
    command = [program, "server", folder / "data", "--address", s3_environment, "--quiet"]
    with subprocess.Popen(command, env=environment) as server:
        try:
            _await_health(f"http://{s3_environment}/minio/health/cluster")
            yield
        finally:
            server.kill()


def _await_health(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(300):
        try:
            return direct.open(url, timeout=1).close()
        except OSError:
            time.sleep(0.1)
    return pytest.fail("MinIO did not start")


@pytest.fixture(scope="session")
def room():
    return Room(5)


@pytest.fixture(scope="session")
def scan(room):
    return room.scan()


@pytest.fixture(scope="session")
def generated(tmp_path_factory, room):
    """A cloud alone, one in a subfolder, and a cloud with frames."""
    root = tmp_path_factory.mktemp("generated")
    write_room(str(root), "plain", Room(6), views=0, spacing=0.05)
    write_room(str(root), "site/deep", Room(7), views=0, spacing=0.05)
    write_room(str(root), "filmed", room, views=16, spacing=0.05)
    return root


@pytest.fixture(scope="session")
def clean(cluster, generated, tmp_path_factory):
    """The results for `generated`, to compare others with."""
    out = tmp_path_factory.mktemp("clean")
    ran = label(generated, out=out)
    assert ran.status == 0, ran.err
    return out


@pytest.fixture(scope="session")
def sparse(cluster, generated, tmp_path_factory):
    """Labels that leave the rounds in training something to add."""
    out = tmp_path_factory.mktemp("sparse")
    strict = ("--set", "rounds={boundary_threshold: 0.998, core_threshold: 0.998}")
    assert label(generated, *strict, out=out).status == 0
    return out


@pytest.fixture(scope="session")
def trained(sparse, tmp_path_factory):
    """A run on `sparse`, and what it printed."""
    run, before = tmp_path_factory.mktemp("trained"), contents(sparse)
    ran = train(sparse, run)
    assert ran.status == 0, ran.err
    assert contents(sparse) == before
    return run, ran.out


@pytest.fixture(scope="session")
def s3(minio, cluster):
    return fsspec.filesystem("s3", use_listings_cache=False)


@pytest.fixture
def rooms(cluster, generated, tmp_path):
    """A copy of `generated` that a test may change."""
    return shutil.copytree(generated, tmp_path / "rooms")


@pytest.fixture(scope="session")
def real_data():
    if "BOUND3D_DATA" not in os.environ:
        pytest.skip("BOUND3D_DATA does not name a folder of real scans")
    return Path(os.environ["BOUND3D_DATA"]).resolve()
