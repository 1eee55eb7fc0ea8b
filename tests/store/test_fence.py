"""Two runs on one output: the newer takes over, wherever the older happens to be."""

import contextlib
import itertools
import threading
from functools import partial
from pathlib import Path

import pytest

from bound3d_ray.errors import RunStoppedError
from bound3d_ray.store import files
from bound3d_ray.store.fence import Fence
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.store.s3 import Buckets

BUCKETS = "bucket", "bucket that ignores conditions"


@pytest.fixture(
    params=["folder", *(pytest.param(kind, marks=pytest.mark.services) for kind in BUCKETS)]
)
def root(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return str(tmp_path)
    if "ignores" in request.param:
        store = Buckets.store
        monkeypatch.setattr(Buckets, "store", lambda *plain, **_: store(*plain))
    return request.getfixturevalue("empty_bucket")


def opened(root):
    store = LabelStore(root)
    store.open_for_writing([], False, "")
    return store


def write(store, run):
    """All runs' labels are of one size, so that nothing but the fence tells them apart."""
    record = SceneRecord("room", run, "", 0, 0, [])
    store.write_record(store.write_labels(record, run.encode(), run.encode()))


def label(root, run):
    store = opened(root)
    if not any(record.fingerprint == run for record in store.records(["room"]).values()):
        write(store, run)


@contextlib.contextmanager
def overtaken(monkeypatch, at, newer_run):
    """Pauses the caller at its `at`-th step, while a newer run goes from start to end."""
    steps, paused = itertools.count(), threading.Event()

    def after_a_pause(action):
        def step(*arguments, **more):
            if not paused.is_set() and next(steps) == at:
                paused.set()
                newer_run()
            return action(*arguments, **more)

        return step

    with monkeypatch.context() as patch:
        for owner, name in (
            (Fence, "check"),
            (Buckets, "store"),
            (Path, "replace"),
            (files, "remove"),
        ):
            patch.setattr(owner, name, after_a_pause(getattr(owner, name)))
        yield paused


@pytest.mark.parametrize("before", [None, "any", "new"])
def test_an_older_run_leaves_no_labels_among_a_newer_ones(root, monkeypatch, before):
    for at in itertools.count():
        out = f"{root}/{at}"
        if before:
            label(out, before)
        old = opened(out)
        newer_run = partial(label, out, "new")
        with overtaken(monkeypatch, at, newer_run) as paused, contextlib.suppress(RunStoppedError):
            write(old, "old")
        if not paused.is_set():
            break
        labels = [files.read_bytes(entry.path) for entry in old.listing("labels").values()]
        assert labels in ([b"new"], []), at
        if old.fence.conditional or not files.is_remote(out):
            assert {
                record.fingerprint for record in LabelStore(out).records(["room"]).values()
            } <= {"new"}
        with pytest.raises(RunStoppedError, match="a newer run has taken it over"):
            old.write_json("summary.json", {})
        label(out, "new")
        assert files.read_bytes(old.path("labels", "room")) == b"new"
    assert at >= 3


def test_conditions_are_relied_on_only_where_they_hold(root, request):
    assert Fence.take(root).conditional == (request.node.callspec.params["root"] == "bucket")


def test_a_node_that_cannot_see_the_folder_says_so_and_writes_nothing(tmp_path):
    fence = Fence.take(f"{tmp_path}/out")
    (tmp_path / "out").rename(tmp_path / "elsewhere")
    with pytest.raises(RunStoppedError, match="in S3 or in a shared folder"):
        fence.write(f"{tmp_path}/out/labels/room.parquet", b"lost")
    assert not (tmp_path / "out").exists()


def test_a_record_without_labels_cannot_vouch_for_the_next_ones(root):
    label(root, "old")
    store = opened(root)
    files.remove(store.path("labels", "room"))
    assert store.records(["room"]) == {}
    store.write_labels(SceneRecord("room", "new", "", 0, 0, []), b"new", None)
    assert LabelStore(root).records(["room"]) == {}
