"""Exports, read back by other code than that which wrote them."""

import shutil
import struct

import laspy
import numpy as np
import pytest
from plyfile import PlyData

from bound3d_ray.formats.ply import encode_cloud
from tests.commands import bound3d, names, table
from tests.in_process import label_here
from tests.rigs import put

SURVEY = np.array([512_000, 5_403_000, 300])
WKT = b'PROJCS["made up",UNIT["metre",1]]\0'
CLASSES = ["chair", "wall", "floor", "desk"]


@pytest.fixture(scope="module")
def source(room):
    cloud, truth = room.scan(0.1)
    return cloud._replace(coord=cloud.coord.astype(float).round(3) + SURVEY), truth


@pytest.fixture(scope="module")
def root(tmp_path_factory, source):
    """A PLY with one unusable point, and a LAS, labelled."""
    root, (cloud, truth) = tmp_path_factory.mktemp("export"), source
    holed = cloud._replace(coord=np.vstack([cloud.coord[:-1], [np.nan] * 3]))
    put(root / "scans/site/scene0001_00.ply", encode_cloud(holed))
    las = laspy.create(point_format=1)
    las.header.offsets, las.header.scales = SURVEY - 7, [0.001, 0.001, 0.0005]
    las.x, las.y, las.z = cloud.coord.T
    las.intensity = np.arange(len(cloud.coord))
    las.vlrs.append(laspy.VLR("LASF_Projection", 2112, "", WKT))
    las.write(root / "scans/laser.las")
    floor, wall = (np.flatnonzero(truth.segment == index)[50] for index in (0, 2))
    for scene in ("site/scene0001_00", "laser"):
        put(root / f"clicks/{scene}.csv", f"index,label\n{floor},floor\n{wall},wall\n")
    classes = put(root / "classes.txt", "\n".join(CLASSES))
    label_here(root / "scans", root / "clicks", root / "out", classes=classes)
    return root


def export(root, out, *more):
    ran = bound3d("export", root / "out", "--out", out, *more)
    assert ran.status == 0, ran.err
    return ran


def indices(root, scene):
    index = np.array([CLASSES.index(n) if n else -1 for n in names(root / "out", scene)])
    assert {*index} == {-1, 1, 2}
    return index


def test_ply_has_a_colour_for_each_class_and_scalar_fields(root, tmp_path, source):
    export(root, tmp_path)
    ply, label = PlyData.read(tmp_path / "laser.ply"), indices(root, "laser")
    np.testing.assert_allclose(ply["vertex"]["y"], source[0].coord[:, 1], atol=1e-6, rtol=0)
    np.testing.assert_array_equal(ply["vertex"]["scalar_label"], label)
    np.testing.assert_array_equal(
        ply["vertex"]["scalar_confidence"], table(root / "out", "laser")["confidence"]
    )
    colours = ply["vertex"].data[["red", "green", "blue"]].tolist()
    assert len({*colours}) == len({*zip(colours, label, strict=True)}) == 3
    assert "label 2 floor" in ply.comments
    export(root, tmp_path, "--colour", "scan")
    red = PlyData.read(tmp_path / "site/scene0001_00.ply")["vertex"]["red"]
    np.testing.assert_array_equal(red, source[0].colour[:, 0])


def parse_las(data):
    """By the offsets in the specification."""
    start, _, kind, size, count = struct.unpack_from("<IIBHI", data, 96)
    count = count or struct.unpack_from("<Q", data, 247)[0]
    scale, offset = np.frombuffer(data, "<f8", 6, 131).reshape(2, 3)
    layout = {
        "names": ["xyz", "intensity", "class", "confidence"],
        "formats": ["3<i4", "<u2", "u1", "<f4"],
        "offsets": [0, 12, 16 if kind >= 6 else 15, size - 8],
        "itemsize": size,
    }
    return np.frombuffer(data, np.dtype(layout), count, start), scale, offset


@pytest.mark.parametrize("colour", ["scan", "class"])
def test_las_keeps_the_sources_header_and_fields(root, tmp_path, source, colour):
    export(root, tmp_path, "--format", "las", "--colour", colour)
    rows, *header = parse_las(data := (tmp_path / "laser.las").read_bytes())
    before, *header_before = parse_las((root / "scans/laser.las").read_bytes())
    np.testing.assert_array_equal(header, header_before)
    np.testing.assert_array_equal(rows[["xyz", "intensity"]], before[["xyz", "intensity"]])
    np.testing.assert_array_equal(rows["class"], indices(root, "laser") + 1)
    np.testing.assert_array_equal(rows["confidence"], table(root / "out", "laser")["confidence"])
    assert WKT in data
    rows, scale, offset = parse_las((tmp_path / "site/scene0001_00.las").read_bytes())
    np.testing.assert_allclose(
        rows["xyz"] * scale + offset, source[0].coord[:-1], atol=1e-4, rtol=0
    )
    np.testing.assert_array_equal(rows["class"], indices(root, "site/scene0001_00")[:-1] + 1)


def test_laz_is_ground_truth_for_its_own_labels(root, tmp_path):
    export(root, tmp_path, "--format", "LAZ")
    assert laspy.open(tmp_path / "laser.laz").header.are_points_compressed
    ran = bound3d(
        "evaluate", root / "out", "--truth", tmp_path, "--scenes", put(tmp_path / "s.txt", "laser")
    )
    assert "coverage 100.0, purity 100.0" in ran.out


def test_an_old_point_format_makes_room_for_many_classes(root, tmp_path):
    classes = put(tmp_path / "classes.txt", "\n".join([*map(str, range(40)), *CLASSES]))
    label_here(
        root / "scans/laser.las", root / "clicks/laser.csv", tmp_path / "out", classes=classes
    )
    export(tmp_path, tmp_path / "las", "--format", "las")
    assert {*parse_las((tmp_path / "las/laser.las").read_bytes())[0]["class"]} == {0, 42, 43}


def test_pointcepts_folders_are_near_the_origin_with_normals(root, tmp_path, source):
    export(root, tmp_path, "--format", "pointcept")
    arrays = {path.stem: np.load(path) for path in tmp_path.glob("site/scene0001_00/*.npy")}
    assert arrays["coord"].dtype == np.float32
    np.testing.assert_allclose(
        (arrays["coord"] + arrays["origin"])[:-1], source[0].coord[:-1], atol=1e-5, rtol=0
    )
    np.testing.assert_array_equal(arrays["color"], source[0].colour)
    np.testing.assert_array_equal(arrays["segment"], indices(root, "site/scene0001_00"))
    assert np.median(arrays["normal"][source[1].segment == 0, 2]) > 0.99  # the floor's
    assert (tmp_path / "laser/classes.txt").read_text().split() == CLASSES
    assert all(path.is_dir() for path in tmp_path.glob("[!.]*"))  # as Pointcept lists its scenes


def test_an_earlier_releases_list_leaves_pointcepts_folders(root, tmp_path):
    put(tmp_path / "old/coord.npy", "")
    put(tmp_path / "classes.txt", "sofa\nwall\n")
    put(tmp_path / ".bound3d-export.json", '["classes.txt", "old/coord.npy"]')
    export(root, tmp_path, "--format", "pointcept")
    assert not (tmp_path / "classes.txt").exists()
    for scene in ("old", "laser"):
        listed = (tmp_path / scene / "classes.txt").read_text().split()
        assert listed == ["sofa", "wall", "chair", "floor", "desk"]


def test_an_index_keeps_its_meaning_when_classes_are_added(root, tmp_path):
    clicks = (root / "clicks/laser.csv").read_text()
    for scene, text in (("a", clicks), ("b", clicks.replace("floor", "carpet"))):
        scan = shutil.copy(root / "scans/laser.las", tmp_path / f"{scene}.las")
        label_here(scan, put(tmp_path / f"{scene}.csv", text), tmp_path / "out")
        export(tmp_path, tmp_path / "ply", "--scenes", put(tmp_path / "scenes.txt", scene))
    classes = np.array([*(tmp_path / "ply/classes.txt").read_text().split(), None])
    for scene in "ab":
        index = PlyData.read(tmp_path / f"ply/{scene}.ply")["vertex"]["scalar_label"].astype(int)
        np.testing.assert_array_equal(classes[index], names(tmp_path / "out", scene))


def test_a_submission_has_nyu40_ids_and_nothing_else(root, tmp_path):
    assert "count as wrong" in export(root, tmp_path, "--format", "scannet").out
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["laser.txt", "scene0001_00.txt"]
    ids = np.array([5, 1, 2, 14, 0])[indices(root, "site/scene0001_00")]
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "scene0001_00.txt", int), ids)


def test_scans_are_never_written_over(root):
    before = (root / "scans/laser.las").read_bytes()
    ran = bound3d("export", root / "out", "--format", "las", "--out", root / "scans")
    assert (ran.status, (root / "scans/laser.las").read_bytes()) == (2, before)
    assert "laser.las: is not from an export" in ran.err


def test_a_source_that_changed_fails_its_scene(root, tmp_path):
    las = laspy.read(root / "scans/laser.las")
    las.write(tmp_path / "laser.las")
    label_here(tmp_path / "laser.las", root / "clicks/laser.csv", tmp_path / "out")
    las.X = las.X + 1
    las.write(tmp_path / "laser.las")
    ran = bound3d("export", tmp_path / "out", "--format", "las", "--out", tmp_path / "las")
    assert (ran.status, list(tmp_path.glob("las/*.las"))) == (1, [])
    assert "changed since it was labelled" in ran.err
