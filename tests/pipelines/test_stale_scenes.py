"""`labels/` holds what follows from today's inputs, and a rerun forgets nothing."""

import json
import shutil

import numpy as np
import pytest

from bound3d_ray.formats.ply import encode_cloud, read_cloud
from bound3d_ray.store.files import list_files, read_bytes
from bound3d_ray.synthetic.collection import write_room
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room
from tests.commands import bound3d, label, label_arguments, record, summary, table
from tests.rigs import put

FOOT = 0.3048


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    root = tmp_path_factory.mktemp("originals")
    for seed, name in enumerate("abc", 1):
        write_room(str(root), name, Room(seed), views=0, spacing=0.08)
    return root


@pytest.fixture
def root(originals, tmp_path):
    return shutil.copytree(originals, tmp_path / "rooms")


@pytest.fixture
def out(root):
    assert label(root).status == 0
    return root / "out"


def stored(out):
    return [name.removesuffix(".parquet") for name in list_files(f"{out}/labels")]


def set_aside(out):
    found = list_files(f"{out}/set-aside").values()
    return {read_bytes(entry.path) for entry in found if entry.path.endswith(".parquet")}


def only(root, *scenes):
    return "--scenes", put(root / "scenes.txt", "\n".join(scenes))


def classes(out):
    return json.loads((out / "run.json").read_text())["classes"]


def to_feet(root, scene):
    cloud = read_cloud(str(path := root / f"scans/{scene}.ply"))
    path.write_bytes(encode_cloud(cloud._replace(coord=cloud.coord / FOOT)))
    rows = [row.split(",") for row in (root / f"clicks/{scene}.csv").read_text().splitlines()[1:]]
    lines = [",".join([*(str(float(x) / FOOT) for x in row[:3]), row[3]]) for row in rows]
    put(root / f"clicks/{scene}.csv", "\n".join(["x,y,z,label", *lines]))


def test_deleted_renamed_and_broken_scans_leave_and_come_back_without_work(root, out, originals):
    before = {read_bytes(f"{out}/labels/{scene}.parquet") for scene in "abc"}
    (root / "scans/a.ply").unlink()
    for file in ("scans/{}.ply", "clicks/{}.csv"):
        (root / file.format("b")).rename(root / file.format("renamed"))
    (root / "scans/c.ply").write_bytes(b"ply\n")
    ran = label(root)
    assert (ran.status, stored(out), set_aside(out)) == (1, ["renamed"], before)
    assert list(summary(out)["set_aside"]) == ["a", "b", "c"]
    assert "Set aside a: " in ran.out
    assert "1 exported" in bound3d("export", out, "--out", root / "ply").out

    (root / "scans/renamed.ply").rename(root / "scans/b.ply")
    for file in ("scans/a.ply", "scans/c.ply", "clicks/b.csv"):
        shutil.copyfile(originals / file, root / file)
    ran = label(root)
    assert (ran.status, summary(out)["reused"], stored(out)) == (0, [*"abc"], [*"abc"])
    assert {read_bytes(f"{out}/labels/{scene}.parquet") for scene in "abc"} == before


def test_scenes_in_a_bucket_leave_and_come_back(s3, empty_bucket, originals):
    s3.put(f"{originals}/", f"{(root := f'{empty_bucket}/rooms')}/", recursive=True)
    label(root)
    s3.mv(f"{root}/scans/a.ply", f"{root}/a.ply")
    assert (label(root).status, stored(f"{root}/out")) == (0, ["b", "c"])
    s3.mv(f"{root}/a.ply", f"{root}/scans/a.ply")
    whole = s3.cat_file(f"{root}/out/labels/b.parquet")
    s3.pipe_file(f"{root}/out/labels/b.parquet", whole[:2000] + b"junk" + whole[2004:])
    assert "1 labelled, 2 reused" in label(root).out
    assert s3.cat_file(f"{root}/out/labels/b.parquet") == whole


def test_each_version_that_is_set_aside_is_kept(root, out):
    clicks, versions = (root / "clicks/a.csv").read_text(), set()
    for text in (clicks, clicks.replace("sofa", "chair")):
        put(root / "clicks/a.csv", text)
        label(root)
        versions.add(read_bytes(f"{out}/labels/a.parquet"))
        put(root / "clicks/a.csv", "")
        label(root)
    assert (len(versions), set_aside(out)) == (2, versions)


def test_scans_that_were_removed_on_purpose_can_keep_their_scenes(root, out):
    (root / "scans/a.ply").unlink()
    for flags, expected in ((["--keep-removed"], "abc"), ([], "bc"), (["--keep-removed"], "abc")):
        assert (label(root, *flags).status, stored(out)) == (0, [*expected])


def test_scenes_outside_the_run_stay_and_so_do_their_failures(root, out):
    (root / "scans/a.ply").unlink()
    put(root / "clicks/b.csv", "")
    assert (label(root, *only(root, "b")).status, stored(out)) == (1, ["a", "c"])
    ran = label(root, *only(root, "c"))
    assert (ran.status, list(summary(out)["earlier_failures"])) == (0, ["b"])
    assert "1 failed" in bound3d("report", out).out
    assert "<b>1</b>failed" in (out / "report/index.html").read_text()
    assert (label(root, *only(root, "a", "c")).status, stored(out)) == (0, ["c"])

    put(root / "clicks/b.csv", "index,label\n5,wall\n")
    label(root, *only(root, "b"))
    label(root, *only(root, "c"))
    assert summary(out)["earlier_failures"] == {}


def test_another_collections_scan_takes_no_name_unasked(root, out, tmp_path):
    other, before = tmp_path / "other", read_bytes(f"{out}/labels/a.parquet")
    write_room(str(other), "a", Room(9), views=0, spacing=0.08)
    ran = label(other, out=out)
    assert (ran.status, stored(out)) == (1, [*"abc"])
    assert f"is of another scan, {root}/scans/a.ply" in ran.err
    assert read_bytes(f"{out}/labels/a.parquet") == before
    assert label(other, "--replace", out=out).status == 0
    assert (record(out, "a")["scan"], set_aside(out)) == (f"{other}/scans/a.ply", {before})


def test_a_moved_collection_is_reused_and_followed(root, out, tmp_path):
    moved = shutil.copytree(root, tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.rmtree(root)
    (moved / "scans/c.ply").unlink()
    assert "0 labelled, 2 reused, 0 failed" in label(moved).out
    assert record(moved / "out", "a")["scan"] == f"{moved}/scans/a.ply"
    assert stored(moved / "out") == ["a", "b"]


def test_a_moved_capture_without_a_cloud_keeps_its_name(rooms, tmp_path):
    (rooms / "scans/filmed/cloud.ply").unlink()
    assert label(rooms, *only(rooms, "filmed")).status == 0
    moved = rooms.rename(tmp_path / "moved")
    assert label(moved, *only(moved, "filmed")).status == 0


def test_a_scan_counts_once_from_whichever_folder_it_is_found(root, out):
    bound3d("label", root, "--clicks", "5", "--truth", root / "truth", "--out", out)
    assert stored(out) == [*"abc"]  # under their new names they have no truth, and fail
    put(root / "wide/scans/a.csv", (root / "clicks/a.csv").read_text())
    bound3d("label", root, "--clicks", root / "wide", "--out", out, *only(root, "scans/a"))
    assert stored(out) == ["b", "c", "scans/a"]


def test_evaluate_names_a_scan_whose_rows_have_changed(root, out):
    (root / "scans/b.ply").touch()
    cloud = read_cloud(str(root / "scans/a.ply"))
    order = np.random.default_rng(0).permutation(len(cloud.coord))
    (root / "scans/a.ply").write_bytes(encode_cloud(type(cloud)(*(part[order] for part in cloud))))
    ran = bound3d("evaluate", out, "--truth", root / "truth")
    assert (ran.status, "2 scene(s)" in ran.out) == (1, True)
    assert f"{root}/scans/a.ply: changed since it was labelled" in ran.err


def test_truth_in_another_frame_is_scored_but_not_in_another_order(root, out):
    for scene, step in (("a", 1), ("b", -1)):
        cloud, truth = (
            read_cloud(f"{root}/scans/{scene}.ply"),
            np.load(root / f"truth/{scene}/segment.npy"),
        )
        turned = cloud._replace(coord=cloud.coord[::step, [1, 2, 0]] + 9)
        put(root / f"copies/{scene}.ply", encode_cloud(turned, {"label": truth[::step]}))
    ran = bound3d("evaluate", out, "--truth", root / "copies", *only(root, "a", "b"))
    assert "1 scene(s)" in ran.out
    assert "b.ply: its rows are not in the order" in ran.err


def test_each_scene_keeps_its_units_and_a_new_one_takes_its_neighbours(root, originals, tmp_path):
    for scene in "abc":
        to_feet(root, scene)
    out = root / "out"
    assert label(root, "--set", "scans.units=ft", *only(root, "a", "b")).status == 0
    write_room(str(tmp_path / "metric"), "d", Room(4), views=0, spacing=0.08)
    assert label(tmp_path / "metric", out=out).status == 0
    ran = label(root)
    assert [record(out, scene)["reused_boundaries"] for scene in "abc"] == [True, True, False]
    assert "kept from an earlier run: scans.units=ft" in ran.out
    assert [record(out, scene)["unit"] for scene in "abcd"] == [FOOT, FOOT, FOOT, 1]
    shutil.copytree(originals, root, dirs_exist_ok=True)
    assert "3 labelled" in label(root, "--set", "scans.units=null").out
    assert record(out, "a")["unit"] == 1


def test_a_rerun_keeps_the_class_list(root, out):
    ran = bound3d(*label_arguments(root, "--truth", root / "truth"))
    assert (ran.status, "3 reused" in ran.out, classes(out)) == (0, True, list(CLASSES))
    put(root / "other.txt", "\n".join(CLASSES[::-1]))
    bound3d(*label_arguments(root, "--classes", root / "other.txt"))
    assert classes(out) == list(CLASSES[::-1])


def test_a_mended_typo_leaves_the_classes(root):
    clicks = (root / "clicks/a.csv").read_text()
    for text in (clicks.replace("sofa", "sfoa"), clicks):
        put(root / "clicks/a.csv", text)
        bound3d(*label_arguments(root))
        assert ("sfoa" in classes(root / "out")) == ("sfoa" in text)
    assert classes(root / "out") == sorted(CLASSES)


def as_before_0_4(out):
    new = "labels_checksum", "labels_version", "scan_version", "recipe", "reading"
    for path in (out / "records").iterdir():
        kept = {key: value for key, value in json.loads(path.read_text()).items() if key not in new}
        path.write_text(json.dumps(kept))
    (out / "failures.json").unlink()


def test_an_earlier_releases_scenes_keep_their_settings_and_are_checked_once(root):
    for scene in "abc":
        to_feet(root, scene)
    label(root, "--set", "scans.units=ft")
    out, before = root / "out", table(root / "out", "b")
    as_before_0_4(out)
    whole = (out / "labels/b.parquet").read_bytes()
    (out / "labels/b.parquet").write_bytes(whole[:2000] + b"junk" + whole[2004:])
    assert "1 labelled, 2 reused" in label(root).out
    assert table(out, "b") == before
    assert "0 labelled, 3 reused" in label(root).out
