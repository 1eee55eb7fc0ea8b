"""Benchmarks as they are published: their points, labels, classes, splits and lists of clicks."""

import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.datasets.scannet_points import read_point_lists
from bound3d_ray.formats.scans import SceneNames, choose_scans, find_scans, read_scan, scan_axes
from bound3d_ray.formats.truth import classes_of, read_truth
from bound3d_ray.pipelines.labelling.scene_reading import read_here
from tests.damage import damaged, damages
from tests.in_process import plan
from tests.rigs import put, text

COORD = np.random.default_rng(0).uniform(0, 1, (12, 3)).astype(np.float32)
NYU40 = np.array([1, 1, 1, 5, 5, 14, 14, 13, 13, 39, 0, 0])  # 13, blinds, is not among the 20
SEGMENT = [0, 0, 0, 4, 4, 12, 12, -1, -1, 19, -1, -1]
CATEGORIES = {"wall": 1, "office chair": 5, "desk": 14, "blinds": 13, "trash can": 39}


def write_mesh(path, **more):
    columns = dict(zip("xyz", COORD.T, strict=True)) | more
    vertices = np.rec.fromarrays([*columns.values()], names=[*columns])
    PlyData([PlyElement.describe(vertices, "vertex")]).write(str(put(path, "")))


def write_scannet(root, scene="scene0007_01", labels=True):
    folder = root / "scans" / scene
    write_mesh(folder / f"{scene}_vh_clean_2.ply")
    write_mesh(folder / f"{scene}_vh_clean.ply")
    if labels:
        write_mesh(folder / f"{scene}_vh_clean_2.labels.ply", label=NYU40.astype("u2"))
    segments = 100 * NYU40 + np.arange(12) % 2
    groups = [{"label": name, "segments": [100 * n, 100 * n + 1]} for name, n in CATEGORIES.items()]
    put(
        folder / f"{scene}_vh_clean_2.0.010000.segs.json",
        json.dumps({"segIndices": segments.tolist()}),
    )
    put(folder / f"{scene}.aggregation.json", json.dumps({"segGroups": groups}))
    rows = "".join(f"7\t{name}\t{n}\n" for name, n in CATEGORIES.items())
    put(root / "scannetv2-labels.combined.tsv", "id\traw_category\tnyu40id\n" + rows)
    return folder


def own_truth(scan, classes=None):
    return read_truth(scan, len(read_scan(scan).coord), classes or classes_of([scan]))


def saved_like_torch(content, zipped=False):
    if not zipped:
        parts = 0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}, content, []
        return b"".join(pickle.dumps(part, 2) for part in parts)
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(content, 2))
    return stream.getvalue()


@pytest.mark.parametrize("labels", [True, False])
@pytest.mark.parametrize("below", ["", "scans/scene0007_01/scene0007_01_vh_clean_2.ply"])
def test_scannets_labels_come_from_either_kind_of_annotation(tmp_path, labels, below):
    write_scannet(tmp_path, labels=labels)
    [scan] = find_scans(str(tmp_path / below)).values()
    truth = own_truth(scan)
    assert truth.segment.tolist() == SEGMENT
    assert truth.instance.tolist() == [0, 0, 0, 1, 1, 2, 2, 3, 3, 4, -1, -1]


def test_listed_classes_choose_among_a_data_sets_own_or_rename_them(tmp_path):
    [scan] = find_scans(str(write_scannet(tmp_path))).values()
    assert (
        own_truth(scan, ["Blinds", "wall"]).segment.tolist()
        == [1] * 3 + [-1] * 4 + [0, 0] + [-1] * 3
    )
    assert own_truth(scan, ["Wand", *classes_of([scan])[1:]]).segment.tolist() == SEGMENT
    with pytest.raises(InputError, match="--classes has none of wall, floor"):
        own_truth(scan, ["tree"])


@pytest.mark.parametrize("zipped", [False, True])
def test_an_official_list_of_points_is_the_clicks_of_an_official_split(tmp_path, zipped):
    write_scannet(tmp_path), write_scannet(tmp_path, "scene0008_00")
    lists = {"scene0007_01": np.array([9, 0, 10, 3]), "scene0100_00": np.arange(20)}
    points = put(tmp_path / "points20", saved_like_torch(lists, zipped))
    split = put(tmp_path / "scannetv2_train.txt", "scene0100_00\nscene0007_01\n")
    planned = plan(tmp_path, points, tmp_path / "out", scenes=split)
    assert (len(planned.run.classes), len(planned.update.notes)) == (20, 1)
    clicks = read_here(*planned.jobs, planned.run).clicks
    assert clicks.points.tolist() == [0, 3, 9]  # point 10 is unannotated
    assert [clicks.classes[label] for label in clicks.labels] == ["wall", "chair", "otherfurniture"]


def test_a_list_of_points_cannot_run_code(tmp_path):
    class Command:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(InputError, match="points20: holds a posix.mkdir"):
        read_point_lists(str(put(tmp_path / "points20", saved_like_torch({"a": Command()}))))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(("clicked", "classes"), [("Chair", 20), ("lamp", 1)])
def test_a_data_sets_classes_are_used_unless_the_clicks_have_others(tmp_path, clicked, classes):
    clicks = put(tmp_path / "clicks.csv", f"index,label\n3,{clicked}\n")
    assert len(plan(write_scannet(tmp_path), clicks, tmp_path / "out").run.classes) == classes


def write_s3dis(root):
    row = b"1.000 2.000 3.000 185 187 103.000\n"
    objects = {
        "ceiling_1": row + row.replace(b"5 1", b"5\x101"),
        "stairs_1": row.replace(b"103.0", b"103.\x160") + b"\n",
        "wall_3": row.replace(b"\n", b"\0\r\n"),
        "wall_3 (1)": row,
        "wall_4": row,
    }
    for area in ("Area_1", "Area_5"):
        put(root / area / "office_1/office_1.txt", row * 200)
        for name, content in objects.items():
            put(root / area / f"office_1/Annotations/{name}.txt", content)
    put(root / "Area_5/hall_2/hall_2.txt", row * 200)


def test_s3dis_is_read_with_its_stray_bytes(tmp_path):
    write_s3dis(tmp_path)
    scans = find_scans(str(tmp_path))
    assert list(scans) == ["Area_1/office_1", "Area_5/hall_2", "Area_5/office_1"]
    cloud, truth = read_scan(room := scans["Area_5/office_1"]), own_truth(room)
    assert np.hstack(cloud).tolist() == [[1, 2, 3, 185, 187, 103]] * 5
    assert (truth.segment.tolist(), truth.instance.tolist()) == ([0, 0, 12, 2, 2], [0, 0, 1, 2, 3])
    chosen = choose_scans(str(tmp_path), str(put(tmp_path / "test.txt", "area_5\n")))[0]
    assert list(chosen) == ["Area_5/hall_2", "Area_5/office_1"]


def write_pointcept(folder, labels="segment20"):
    put(folder / "coord.npy", "")
    arrays = {"coord": np.asfortranarray(COORD), "color": np.full((12, 3), 200.0), "normal": COORD}
    for name, array in (
        arrays | {labels: np.c_[SEGMENT].clip(None, 12), "instance": NYU40}
    ).items():
        np.save(folder / name, array)


@pytest.mark.parametrize(
    ("folder", "labels", "first_class"),
    [("val/a", "segment20", "wall"), ("Area_2/WC_1", "segment", "ceiling"), ("a", "segment", None)],
)
def test_pointcepts_folders_bring_their_data_sets_classes(tmp_path, folder, labels, first_class):
    write_pointcept(tmp_path / folder, labels)
    [(name, scan)] = find_scans(str(tmp_path)).items()
    assert (name, (classes_of([scan]) or [None])[0]) == (folder, first_class)
    np.testing.assert_array_equal(np.hstack(read_scan(scan)), np.c_[COORD, np.full((12, 3), 200)])
    assert own_truth(scan, classes_of([scan]) or "abcdefghijklm").segment.tolist()[4:8] == [
        4,
        12,
        12,
        -1,
    ]


def test_shapenets_parts_and_splits(tmp_path):
    for shape in ("1a", "2b"):
        put(tmp_path / f"04379243/{shape}.txt", text([[*row, 0, 0, 1, 48] for row in COORD]))
    split = put(tmp_path / "shuffled_val_file_list.json", '["shape_data/04379243/2b"]')
    [scan] = choose_scans(str(tmp_path), str(split))[0].values()
    assert (scan.name, read_scan(scan).colour, scan_axes(scan, None).up) == (
        "04379243/2b",
        None,
        "y",
    )
    assert {classes_of([scan])[index] for index in own_truth(scan).segment} == {"table_48"}


def test_a_data_sets_own_names_match_below_any_folder_and_no_others_do():
    names = SceneNames(["v2/scans/scene0001_00", "s3dis/Area_1/office_1", "site/room"])
    written = "scene0001_00", "Area_1_office_1", "office_1", "room"
    assert list(map(names.match, written)) == [
        "v2/scans/scene0001_00",
        "s3dis/Area_1/office_1",
        None,
        None,
    ]
    assert names.match("v1/scans/scene0001_00") is None
    with pytest.raises(UsageError, match="there is no scene 'scene0002_00'"):
        names.choose(["scene0001_00", "scene0002_00"], "mine.txt")


@pytest.fixture(scope="module")
def all_of_them(tmp_path_factory):
    root = tmp_path_factory.mktemp("datasets")
    write_scannet(root, labels=False), write_s3dis(root), write_pointcept(root / "val/a")
    return root


@given(st.integers(0, 99), damages)
def test_damage_gives_labels_or_an_error_that_names_a_file(all_of_them, choice, damage):
    files = sorted(path for path in all_of_them.rglob("*") if path.is_file())
    with damaged(files[choice % len(files)], damage):
        try:
            scans = [scan for scan in find_scans(str(all_of_them)).values() if scan.labels]
            outcome = all(own_truth(scan).segment.max() < 20 for scan in scans)
        except InputError as error:
            outcome = str(error).startswith(str(all_of_them))
    assert outcome


@given(st.booleans(), damages)
def test_a_damaged_list_of_points_is_read_or_named(tmp_path_factory, zipped, damage):
    path = put(
        tmp_path_factory.getbasetemp() / "points", saved_like_torch({"a": np.arange(3)}, zipped)
    )
    with damaged(path, damage):
        try:
            outcome = all(
                isinstance(points, tuple) for points in read_point_lists(str(path)).values()
            )
        except InputError as error:
            outcome = str(error).startswith(f"{path}: ")
    assert outcome
