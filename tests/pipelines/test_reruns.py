"""A second run redoes what changed, and only that."""

import os
import shutil

import pytest

from bound3d_ray.cluster.local import LocalExecutor
from bound3d_ray.cluster.observer import SILENT
from bound3d_ray.config.loading import load_config
from bound3d_ray.errors import InputError, RunStoppedError
from bound3d_ray.pipelines.label import label_planned
from bound3d_ray.pipelines.labelling.plan import LabelPlanner, LabelRequest
from bound3d_ray.store import files
from bound3d_ray.store.label_store import LabelStore
from tests.commands import bound3d, contents, label, names, record, summary, table


@pytest.fixture
def out(rooms):
    assert label(rooms).status == 0
    return rooms / "out"


def redone(rooms, *more):
    """The scenes that a run labels, each with whether it found its boundaries anew."""
    assert label(rooms, *more).status == 0
    scenes = summary(rooms / "out")["labelled"]
    return {scene: not record(rooms / "out", scene)["reused_boundaries"] for scene in scenes}


def test_an_unchanged_scan_is_not_even_read(rooms, out):
    path = rooms / "scans/plain.ply"
    before = path.stat()
    path.write_bytes(bytes(before.st_size))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    (rooms / "clicks/plain.csv").touch()
    assert redone(rooms, "--set", "cluster.views_per_task=3") == {}
    assert len(summary(out)["reused"]) == 3


def test_a_changed_click_redoes_one_propagation(rooms, out):
    path = rooms / "clicks/filmed.csv"
    path.write_text(path.read_text().replace("sofa", "chair"))
    assert redone(rooms) == {"filmed": False}
    assert "views" not in summary(out)["seconds_by_stage"]
    assert "sofa" not in names(out, "filmed")


def test_a_changed_scan_or_image_redoes_its_boundaries(rooms, out):
    (rooms / "scans/plain.ply").touch()
    (rooms / "scans/filmed/depth/4.png").touch()
    assert redone(rooms) == {"filmed": True, "plain": True}


@pytest.mark.parametrize(
    ("setting", "anew"),
    [
        ("rays.count=8", [False, False, False]),
        ("views.use_edges=false", [True, False, False]),
        ("cloud.voxel=0.04", [True, True, True]),
    ],
)
def test_a_changed_setting_redoes_the_stages_it_shapes(rooms, out, setting, anew):
    assert list(redone(rooms, "--set", setting).values()) == anew


def test_lost_or_damaged_results_are_made_again(rooms, out, clean):
    (out / "labels/plain.parquet").write_bytes(b"cut")
    (out / "boundaries/plain.npz").write_bytes(b"PK\x03\x04cut")
    (out / "records/filmed.json").write_text("{")
    (out / "pictures/site/deep.png").unlink()
    assert redone(rooms) == {"filmed": False, "plain": True, "site/deep": False}
    assert table(out, "plain") == table(clean, "plain")


def overwrite_in_place(path):
    """Keeps the size and the time, as a faulty disk or a careless copy would."""
    before, data = path.stat(), bytearray(path.read_bytes())
    data[2000:2004] = b"junk"
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_damaged_label_file_of_the_same_size_is_named_and_made_again(rooms, out, clean):
    overwrite_in_place(out / "labels/plain.parquet")
    for command in (("evaluate", "--truth", rooms / "truth"), ("export", "--out", rooms / "ply")):
        ran = bound3d(command[0], out, *command[1:])
        assert (ran.status, "plain.parquet: damaged" in ran.err) == (1, True)
    assert redone(rooms) == {"plain": False}
    assert table(out, "plain") == table(clean, "plain")


def test_a_copy_of_the_results_is_reused(rooms, out):
    shutil.copytree(out, rooms / "copy", copy_function=shutil.copyfile)
    assert "0 labelled, 3 reused" in label(rooms, out=rooms / "copy").out


def test_no_record_vouches_for_labels_written_just_before_a_crash(out):
    store, size = LabelStore(str(out)), (out / "labels/plain.parquet").stat().st_size
    store.write_labels(store.record("plain"), bytes(size), None)
    assert list(store.records(["plain", "filmed"])) == ["filmed"]


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    def fill_the_disk():
        with files.writing(f"{tmp_path}/result") as stream:
            stream.write(b"half")
            raise OSError(28, "No space left on device")

    (tmp_path / "result").write_text("old")
    with pytest.raises(InputError, match="result: No space left"):
        fill_the_disk()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"result": "old"}


def test_a_run_that_is_taken_over_stops_and_the_newer_ones_results_stand(rooms, clean):
    request = LabelRequest(*(f"{rooms}/{part}" for part in ("scans", "clicks", "out")))
    config = load_config(None, ["fill.enabled=false"])
    older = LabelPlanner(request, config).plan()
    assert label(rooms).status == 0
    before = contents(rooms / "out")
    with pytest.raises(RunStoppedError, match="a newer run has taken it over"):
        label_planned(older, LocalExecutor(1, 1, SILENT), config)
    assert contents(rooms / "out") == before
    assert table(rooms / "out", "plain") == table(clean, "plain")
