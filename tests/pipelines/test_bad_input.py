"""What fails a scene, what is passed over, and what stops the command before any work."""

import cv2
import numpy as np
import pytest

from bound3d_ray.formats.ply import encode_cloud, read_cloud
from tests.commands import bound3d, label, label_arguments, names, record, summary, table


def change_cloud(path, change):
    cloud = read_cloud(str(path))
    path.write_bytes(encode_cloud(cloud._replace(coord=change(cloud.coord))))


def truncate(path):
    path.write_bytes(path.read_bytes()[:3000])


def append(path, text):
    path.write_text(path.read_text() + text)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("scans/plain.ply", truncate, "truncated"),
        ("scans/plain.ply", lambda p: change_cloud(p, lambda c: c * 1000), "not in metres"),
        ("scans/filmed/color/3.jpg", lambda p: p.unlink(), "missing"),
        ("scans/filmed/depth/3.png", truncate, "not a readable image"),
        ("scans/filmed/intrinsic/intrinsic_depth.txt", lambda p: p.unlink(), "no such file"),
        ("clicks/plain.csv", lambda p: p.write_text(""), "is empty"),
        ("clicks/plain.csv", lambda p: append(p, "1,1,0,flor\n"), "did you mean 'floor'"),
        ("clicks/plain.csv", lambda p: p.write_text("x,y,z,label\n9,9,9,wall"), "no usable click"),
    ],
)
def test_a_bad_file_fails_its_scene_alone(rooms, clean, file, damage, cause):
    damage(rooms / file)
    ran, scene = label(rooms), "plain" if "plain" in file else "filmed"
    [line] = [line for line in ran.err.splitlines() if line.startswith("Failed")]
    assert ran.status == 1
    assert line.startswith(f"Failed {scene}: {rooms / file}")
    assert cause in line
    assert list(summary(rooms / "out")["failures"]) == [scene]
    assert not (rooms / f"out/labels/{scene}.parquet").exists()
    assert len(summary(rooms / "out")["labelled"]) == 2
    # The class model has learnt from one scene less.
    assert np.mean(names(rooms / "out", "site/deep") == names(clean, "site/deep")) > 0.98


def test_lost_poses_and_unusable_points_are_counted(rooms):
    (rooms / "scans/filmed/pose/2.txt").write_text("-inf -inf -inf -inf\n" * 4)
    (rooms / "scans/filmed/pose/99.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0 0 0 0 1")

    def spoil(coord):
        coord[[5, 6, 7], [0, 1, 2]] = np.nan, np.inf, 1e30
        return coord

    change_cloud(rooms / "scans/plain.ply", spoil)
    ran = label(rooms)
    assert ran.status == 0
    for note in (
        "filmed: passed over 1 frame(s)",
        "filmed: passed over 1 pose(s)",
        "plain: passed over 3 point(s)",
    ):
        assert note in ran.out
    written = np.column_stack([table(rooms / "out", "plain")[axis] for axis in "xyz"])
    np.testing.assert_array_equal(written, read_cloud(f"{rooms}/scans/plain.ply").coord)
    assert names(rooms / "out", "plain")[5:8].tolist() == [None] * 3


def test_unusable_clicks_are_left_out_by_line(rooms):
    depth_file = str(rooms / "scans/filmed/depth/1.png")
    depth = cv2.imread(depth_file, cv2.IMREAD_UNCHANGED)
    depth[:20, :20] = 0
    cv2.imwrite(depth_file, depth)
    (rooms / "scans/filmed/pose/2.txt").write_text("nan " * 16)
    rows = {
        ",,,1,,,,wall": None,
        "2,2,1.6,,,,,wall": "no point of the scan lies within 0.1 m",
        ",,,7,,,,wall": None,
        ",,,7,,,,door": None,
        ",,,-1,,,,door": "the scan's points are numbered 0 to",
        ",,,8,,,,": "it has no label",
        ",,,,1,5,5,door": "the pixel has no depth",
        ",,,,1,900,5,door": "the pixel is outside the 480 x 360 image",
        ",,,,2,5,5,door": "view 2 has lost its pose",
        ",,,,77,5,5,door": "there is no single view '77'",
    }
    good = [f",,,{point},,,,wall" for point in range(20, 30)]
    lines = ["x,y,z,index,view,u,v,label", *rows, *good]
    (rooms / "clicks/filmed.csv").write_text("\n".join(lines))
    ran = label(rooms)
    assert ran.status == 0
    assert record(rooms / "out", "filmed")["clicks"] == 11
    assert "filmed.csv, line 4, 5: 2 clicks left out: door and wall share one point" in ran.out
    for line, cause in enumerate(rows.values(), 2):
        assert (f"filmed.csv, line {line}: click left out: {cause}" in ran.out) == bool(cause)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--set", "rays.cuont=1"], "did you mean 'rays.count'"),
        (["--config", "absent.yaml"], "absent.yaml: no such file"),
        (["--classes", "absent.txt"], "absent.txt: no such file"),
        (["--scenes", "{}/classes.txt"], "there is no scene 'floor'"),
        (["--clicks", "absent"], "no click file there"),
        (["--clicks", "{}/clicks/plain.csv"], "each click needs a `scene`"),
        (["--clicks", "per-object"], "needs --classes"),
        (["--out", "{}/classes.txt"], "classes.txt"),
    ],
)
def test_wrong_usage_exits_with_2_and_writes_nothing(rooms, more, message):
    ran = bound3d(*label_arguments(rooms, *(word.format(rooms) for word in more)))
    assert ran.status == 2
    assert message in ran.err
    assert not (rooms / "out").exists()


def test_another_programs_labels_are_not_overwritten(rooms):
    (rooms / "out/labels").mkdir(parents=True)
    (rooms / "out/labels/plain.parquet").write_text("precious")
    assert label(rooms).status == 2
    assert (rooms / "out/labels/plain.parquet").read_text() == "precious"


def test_a_later_releases_store_is_refused(rooms):
    (rooms / "out").mkdir()
    (rooms / "out/run.json").write_text('{"format_version": 99}')
    assert "later release" in label(rooms).err


def test_truth_of_another_length_fails_its_scene_in_evaluate(rooms, clean):
    np.save(rooms / "truth/plain/segment.npy", np.zeros(5, int))
    ran = bound3d("evaluate", clean, "--truth", rooms / "truth")
    assert ran.status == 1
    assert "segment.npy: 5 rows for a scan of" in ran.err
    assert "2 scene(s)" in ran.out


def test_one_cause_is_printed_once(rooms):
    for scene in ("plain", "site/deep"):
        (rooms / f"clicks/{scene}.csv").write_text("")
    ran = label(rooms)
    assert ran.err.count("the click file is empty") == 1
    assert "The same in 1 more scene(s): site/deep" in ran.err
    assert list(summary(rooms / "out")["failures"]) == ["plain", "site/deep"]
