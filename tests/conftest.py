import os
import shutil
import uuid
from contextlib import closing
from pathlib import Path

import fsspec
import pytest
from filelock import FileLock
from hypothesis import settings

from bound3d_ray.cluster.session import ray_session
from bound3d_ray.config.execution import ClusterSettings
from bound3d_ray.synthetic.collection import write_room
from bound3d_ray.synthetic.room import Room
from tests.commands import contents, label, train
from tests.minio import PROGRAM, Minio, client_environment
from tests.nodes import Nodes

settings.register_profile("quick", deadline=None, derandomize=True, database=None, max_examples=60)
settings.load_profile("quick")

for variable in [name for name in os.environ if name.startswith("AWS_")] + ["RAY_ADDRESS"]:
    os.environ.pop(variable, None)  # the tests must never reach a developer's own bucket or cluster
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull}
os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_ALLOW_FILE_STORE": "true"}


def pytest_collection_modifyitems(items):
    for item in items:
        if {"cluster", "nodes", "minio", "browser"} & set(item.fixturenames):
            item.add_marker("services")
    # The slow files go first, so that the test processes finish together.
    slow = {item.path for item in items if item.get_closest_marker("services")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Fills a folder for all the processes of a test run."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def make(name, fill):
        with FileLock(base / f"{name}.lock"):
            if not (done := base / f"{name}.done").exists():
                fill(base / name)
                done.touch()
        return base / name

    return make


@pytest.fixture(scope="session")
def s3_environment():
    """Set before Ray starts, since its workers inherit it. Only `minio` starts the server."""
    os.environ |= client_environment()


@pytest.fixture(scope="module")
def cluster(s3_environment):
    """Without it, small jobs run in the tests' own process."""
    with ray_session(ClusterSettings(cpus=2)):
        yield


@pytest.fixture(scope="session")
def minio(s3_environment, tmp_path_factory):
    if not PROGRAM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no MinIO; `make setup` gets it")
    with closing(Minio(tmp_path_factory.mktemp("minio")).start()) as server:
        yield server


@pytest.fixture(scope="module")
def nodes(s3_environment):
    with closing(Nodes()) as cluster:
        yield cluster.start(workers=2)


@pytest.fixture(scope="session")
def room():
    return Room(5)


@pytest.fixture(scope="session")
def scan(room):
    return room.scan()


@pytest.fixture(scope="session")
def generated(made_once, room):
    """A cloud alone, one in a subfolder, and a cloud with frames."""

    def fill(root):
        write_room(str(root), "plain", Room(6), views=0, spacing=0.05)
        write_room(str(root), "site/deep", Room(7), views=0, spacing=0.05)
        write_room(str(root), "filmed", room, views=16, spacing=0.05)

    return made_once("generated", fill)


@pytest.fixture(scope="session")
def clean(generated, tmp_path_factory):
    """The results for `generated`, to compare others with."""
    out = tmp_path_factory.mktemp("clean")
    ran = label(generated, out=out)
    assert ran.status == 0, ran.err
    return out


@pytest.fixture(scope="session")
def sparse(generated, made_once):
    """Labels that leave the rounds in training something to add."""

    def fill(out):
        strict = ("--set", "rounds={boundary_threshold: 0.995, core_threshold: 0.995}")
        assert label(generated, *strict, out=out).status == 0

    return made_once("sparse", fill)


@pytest.fixture(scope="session")
def trained(sparse, made_once):
    """A run on `sparse`, and what it printed."""

    def fill(run):
        before = contents(sparse)
        ran = train(sparse, run)
        assert ran.status == 0, ran.err
        assert contents(sparse) == before
        run.with_suffix(".txt").write_text(ran.out)

    run = made_once("trained", fill)
    return run, run.with_suffix(".txt").read_text()


@pytest.fixture(scope="session")
def s3(minio):
    return fsspec.filesystem("s3", use_listings_cache=False)


@pytest.fixture
def empty_bucket(s3):
    s3.mkdir(name := uuid.uuid4().hex)
    return f"s3://{name}"


@pytest.fixture
def bucket(s3, empty_bucket, generated):
    """A copy of `generated` in MinIO."""
    s3.put(f"{generated}/", f"{empty_bucket}/rooms/", recursive=True)
    return f"{empty_bucket}/rooms"


@pytest.fixture
def rooms(generated, tmp_path):
    """A copy of `generated` that a test may change."""
    return shutil.copytree(generated, tmp_path / "rooms")


@pytest.fixture(scope="session")
def real_data():
    if "BOUND3D_DATA" not in os.environ:
        pytest.skip("BOUND3D_DATA does not name a folder of real scans")
    return Path(os.environ["BOUND3D_DATA"]).resolve()
