"""Finding scenes, and reading their frames."""

import os
import shutil

import cv2
import numpy as np
import pytest

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.capture import find_frame, read_capture
from bound3d_ray.formats.captures.images import read_view
from bound3d_ray.formats.scans import SceneNames, find_scans


def tree(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).touch()
    return str(root)


def test_scenes_are_named_by_their_path(tmp_path):
    root = tree(
        tmp_path,
        *("a.ply", "site/b.v2.PLY", "site/._b.ply", "notes.txt", "depth/lone.ply"),
        *(
            "cap/color/0.jpg",
            "cap/pose/0.txt",
            "cap/c_vh_clean_2.ply",
            "cap/c_vh_clean_2.labels.ply",
        ),
    )
    scans = find_scans(root)
    assert list(scans) == ["a", "cap", "depth/lone", "site/b.v2"]
    assert scans["cap"].cloud().path.endswith("c_vh_clean_2.ply")
    assert list(find_scans(f"{root}/site/b.v2.PLY")) == ["b.v2"]
    assert list(find_scans(f"{root}/cap")) == ["cap"]


def test_a_scannet_folder_keeps_its_name_without_its_frames(tmp_path):
    root = tree(
        tmp_path, "s1/s1_vh_clean_2.ply", "s1/s1_vh_clean_2.labels.ply", "s1/s1_vh_clean.ply"
    )
    assert list(find_scans(root)) == list(find_scans(f"{root}/s1")) == ["s1"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    tree(tmp_path, "elsewhere/a.ply", "scans/b.ply")
    os.symlink(tmp_path / "elsewhere", tmp_path / "scans/linked")
    os.symlink(tmp_path / "scans", tmp_path / "scans/loop")
    assert list(find_scans(f"{tmp_path}/scans")) == ["b", "linked/a"]


def test_two_scans_with_one_name_are_refused(tmp_path):
    with pytest.raises(UsageError, match="two scans are named 'a'"):
        find_scans(tree(tmp_path, "a.ply", "a/depth/0.png", "a/pose/0.txt"))


def test_names_match_in_another_case_unless_that_is_ambiguous():
    names = SceneNames(["site/Room", "Hall", "hall"])
    assert [names.match(n) for n in ("SITE\\room.ply", "hall", "HALL")] == [
        "site/Room",
        "hall",
        None,
    ]


@pytest.mark.parametrize(
    ("view", "frame"),
    [("frame-0012", "frame-0012"), ("12", "frame-0012"), ("3.JPG", "3"), ("3.0", "3"), ("7", None)],
)
def test_a_view_is_named_by_stem_or_number(view, frame):
    assert find_frame(["3", "frame-0012", "a7", "b7"], view) == frame


@pytest.fixture
def folder(generated, tmp_path):
    return shutil.copytree(generated / "scans/filmed", tmp_path / "filmed")


def capture_in(folder):
    return read_capture(find_scans(str(folder))["filmed"])


def test_frames_come_back_as_written_in_numeric_order(folder, room):
    capture = capture_in(folder)
    assert [frame.name for frame in capture.frames] == [str(n) for n in range(16)]
    read, original = read_view(capture.frames[11]), room.view(11)
    np.testing.assert_allclose(read.pose, original.pose, atol=1e-6)
    np.testing.assert_array_equal(read.depth, original.depth)
    assert np.abs(read.colour.astype(int) - original.colour).mean() < 3
    assert (read.colour_camera, read.depth_camera) == (
        original.colour_camera,
        original.depth_camera,
    )


def test_intrinsics_follow_an_image_that_was_resized(folder):
    path = str(folder / "color/0.jpg")
    cv2.imwrite(path, cv2.resize(cv2.imread(path), (240, 180)))
    capture = capture_in(folder)
    assert read_view(capture.frames[0]).colour_camera == pytest.approx((180, 180, 119.5, 89.5))


@pytest.mark.parametrize("file", ["color/0.jpg", "depth/0.png"])
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_truncated_image_is_named(folder, file, share):
    data = (folder / file).read_bytes()
    (folder / file).write_bytes(data[: int(share * len(data))])
    capture = capture_in(folder)
    with pytest.raises(InputError, match=f"{file}: not a readable image"):
        read_view(capture.frames[0])


def test_a_transposed_pose_is_refused(folder):
    np.savetxt(folder / "pose/2.txt", np.loadtxt(folder / "pose/2.txt").T)
    with pytest.raises(InputError, match=r"2\.txt: not a rigid"):
        capture_in(folder)
