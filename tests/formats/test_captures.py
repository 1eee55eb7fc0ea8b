"""Each layout of posed frames gives back the views that were written to it."""

import json
import pickle
import struct
import zlib
from unittest import mock

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bound3d_ray.clicks.placement import lift_pixel
from bound3d_ray.errors import InputError
from bound3d_ray.formats.capture import find_frame, read_capture
from bound3d_ray.formats.captures import frames
from bound3d_ray.formats.captures.images import read_view, undistorted_pixels
from bound3d_ray.formats.layouts import CAPTURES
from bound3d_ray.formats.parsing import HEAD_BYTES
from bound3d_ray.formats.scans import find_scans
from bound3d_ray.method.boundaries.edges import find_edges
from bound3d_ray.scans.views import choose_views
from bound3d_ray.scene import Axes, Pinhole, View
from bound3d_ray.settings import ScanSettings, ViewSettings
from tests import rigs
from tests.damage import damaged, damages
from tests.rigs import RIGS, put

CAMERA = Pinhole(60.0, 62.0, 39.5, 29.5)
ROWS, COLUMNS = np.mgrid[:60, :80]


def ramp(number):
    """A level camera before a slanted wall. Nothing in it is symmetric."""
    cos, sin = np.cos(1.4 * number + 0.3), np.sin(1.4 * number + 0.3)
    pose = np.array([[sin, 0, cos, number], [-cos, 0, sin, 2], [0, -1, 0, 1.5], [0, 0, 0, 1]])
    colour = np.dstack([3 * COLUMNS, 4 * ROWS, 0 * ROWS + 50 * number]).astype(np.uint8)
    depth = (2000 + 9 * COLUMNS - 4 * ROWS + 100 * number).astype(np.uint16)
    return View(pose, colour, CAMERA, depth, CAMERA)


VIEWS = [ramp(number) for number in range(4)]


def only_scan(root, **chosen):
    [scan] = find_scans(str(root), ScanSettings(**chosen)).values()
    return scan


def views_in(root, **chosen):
    return [read_view(frame) for frame in read_capture(only_scan(root, **chosen)).frames]


def assert_same(read, written):
    for x, y in ((-0.3, 0.2), (0.4, -0.3)):
        places, colours = [], []
        for view in (read, written):
            fx, fy, cx, cy = view.colour_camera
            places.append(lift_pixel(view, fx * x + cx, fy * y + cy))
            colours.append(view.colour[round(fy * y + cy), round(fx * x + cx)])
        np.testing.assert_allclose(*places, atol=0.015)
        np.testing.assert_allclose(*np.array(colours, int), atol=10)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    roots = {name: tmp_path_factory.mktemp("rig") for name in RIGS}
    for name, write in RIGS.items():
        write(roots[name] / "room", VIEWS)
    return roots


@pytest.mark.parametrize("layout", CAPTURES)
def test_a_layout_is_recognised_and_gives_its_views(written, layout):
    scan = only_scan(written[layout])
    assert scan.frame_files.layout == layout
    assert scan.name == ("room/area_3/office_1" if "Stanford" in layout else "room")
    capture = read_capture(scan)
    assert capture.axes == Axes()
    for frame, original in zip(pickle.loads(pickle.dumps(capture.frames)), VIEWS, strict=True):
        assert_same(read_view(frame), original)
    assert_same(views_in(written[layout] / "room")[3], VIEWS[3])


@pytest.mark.parametrize("layout", CAPTURES)
@settings(max_examples=40)
@given(st.integers(0, 99), damages)
def test_damage_gives_views_or_an_error_that_names_a_file(written, layout, choice, damage):
    files = sorted(
        p for p in written[layout].rglob("*") if p.is_file() and p.suffix not in (".png", ".jpg")
    )
    with damaged(files[choice % len(files)], damage, within=2000):
        try:
            outcome = all(np.isfinite(view.pose).all() for view in views_in(written[layout]))
        except InputError as error:
            outcome = str(error).startswith(str(written[layout]))
    assert outcome


@given(st.sampled_from(["color/0.jpg", "depth/0.png"]), damages)
def test_a_damaged_image_is_read_or_named(written, file, damage):
    [frame, *_] = read_capture(only_scan(written["ScanNet export"])).frames
    with damaged(written["ScanNet export"] / "room" / file, damage, within=700):
        try:
            outcome = read_view(frame).colour.ndim == 3
        except InputError as error:
            outcome = file in str(error)
    assert outcome


def test_a_stream_that_promises_more_than_it_holds_is_refused(tmp_path):
    rigs.sens(tmp_path / "s", VIEWS)
    data = (tmp_path / "s/s.sens").read_bytes()
    for changed, cause in (
        (data[:-20], "3 of 4 frames"),
        (data[:302] + struct.pack("<Q", 2**60) + data[310:], "4 of 1,152,"),
        (data[:290] + struct.pack("<II", 20_000, 20_000) + data[298:], "20,000 x 20,000 pixels"),
    ):
        with pytest.raises(InputError, match=rf"s\.sens: .*{cause}"):
            views_in(put(tmp_path / "s/s.sens", changed))


@pytest.mark.parametrize("file", ["color/0.jpg", "depth/0.png"])
def test_too_large_an_image_is_refused_from_its_header(tmp_path, file):
    rigs.scannet_export(tmp_path, VIEWS)
    data = bytearray((tmp_path / file).read_bytes())
    if file.endswith("png"):
        data[16:24] = struct.pack(">II", 12_000, 9000)
        data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    else:
        at = data.index(b"\xff\xc0") + 5
        data[at : at + 4] = struct.pack(">HH", 9000, 12_000)
    put(tmp_path / file, bytes(data) + bytes(HEAD_BYTES))
    with (
        mock.patch("bound3d_ray.formats.parsing.read_bytes", side_effect=AssertionError),
        pytest.raises(InputError, match=f"{file}: 12,000 x 9,000 pixels, but"),
    ):
        views_in(tmp_path)


def test_a_long_capture_has_a_small_record_and_few_poses_read(tmp_path):
    rigs.scannet_export(tmp_path, VIEWS)
    for number in range(4, 1000):
        for kind, suffix in (("color", "jpg"), ("depth", "png"), ("pose", "txt")):
            (tmp_path / f"{kind}/{number}.{suffix}").hardlink_to(tmp_path / f"{kind}/3.{suffix}")
    scan = only_scan(tmp_path, max_poses=10)
    assert len(pickle.dumps(scan)) < 12_000
    with mock.patch.object(frames, "read_text", wraps=frames.read_text) as read:
        capture = choose_views(scan, ViewSettings(), ["5"]).capture
    assert read.call_count == 10 + 1 + 2  # the clicked frame, and the intrinsics
    assert (capture.total, [frame.name for frame in capture.frames]) == (1000, ["0", "5", "111"])
    put(tmp_path / "pose/0.txt", rigs.text(VIEWS[1].pose) + "\n")
    assert only_scan(tmp_path, max_poses=10).identity() != scan.identity()


@pytest.mark.parametrize(
    ("view", "frame"),
    [
        ("frame-000007", None),
        ("seq-02/frame-000007.color.png", "seq-02/frame-000007.color"),
        ("frame-000008", "seq-02/frame-000008.color"),
        ("8", "seq-02/frame-000008.color"),
        ("1305.84329", "1305.843290"),
        ("9,25", "42_9.250"),
    ],
)
def test_views_are_named_as_each_layout_names_its_images(view, frame):
    names = [f"seq-0{s}/frame-00000{n}.color" for s, n in ((1, 7), (2, 7), (2, 8))]
    assert find_frame([*names, "1305.843290", "42_9.250"], view) == frame


def test_cameras_tell_which_way_is_up(tmp_path):
    y_down = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    rigs.redwood(tmp_path, [view._replace(pose=y_down @ view.pose) for view in VIEWS])
    assert read_capture(only_scan(tmp_path)).axes.up == "-y"


def test_distortion_is_taken_out_of_images_and_clicks(tmp_path):
    terms = {"k1": 0.3, "k2": -0.05, "p1": 0.01, "p2": 0.0}
    pixels = np.dstack([COLUMNS, ROWS]).reshape(-1, 1, 2).astype(np.float32)
    matrix, distortion = rigs.matrix(CAMERA), np.array([*terms.values()])
    ideal = cv2.undistortPoints(pixels, matrix, distortion, P=matrix).reshape(60, 80, 2)
    colour, depth = (
        cv2.remap(i, ideal, None, cv2.INTER_LINEAR) for i in (VIEWS[0].colour, VIEWS[0].depth)
    )
    rigs.nerfstudio(tmp_path, [VIEWS[0]._replace(colour=colour, depth=depth)], **terms)
    [frame] = read_capture(only_scan(tmp_path)).frames
    view, inner = read_view(frame), np.s_[8:-8, 10:-10]
    assert np.abs(depth[inner].astype(int) - VIEWS[0].depth[inner]).max() > 20
    assert np.abs(view.depth[inner].astype(int) - VIEWS[0].depth[inner]).max() < 10
    projected = cv2.projectPoints(
        np.array([[0.4, -0.3, 1]]), np.zeros(3), np.zeros(3), matrix, distortion
    )
    assert undistorted_pixels(frame, view, projected[0].reshape(1, 2))[0] == pytest.approx(
        (63.5, 10.9), abs=0.05
    )


@pytest.mark.parametrize(("cloud", "is_undone"), [("sparse_pc.ply", False), ("laser.ply", True)])
def test_nerfstudios_transform_is_undone_for_another_cloud_alone(tmp_path, cloud, is_undone):
    applied = np.array([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1]])
    moved = [view._replace(pose=applied @ view.pose) for view in VIEWS]
    rigs.nerfstudio(
        tmp_path, moved, applied_transform=applied[:3].tolist(), ply_file_path="sparse_pc.ply"
    )
    put(tmp_path / cloud, "")
    assert_same(views_in(tmp_path / "transforms.json")[1], (VIEWS if is_undone else moved)[1])


def test_a_capture_cannot_name_a_file_outside_its_folder(tmp_path):
    rigs.nerfstudio(tmp_path / "in", VIEWS)
    content = json.loads((tmp_path / "in/transforms.json").read_text())
    content["frames"][0]["file_path"] = "../private.jpg"
    put(tmp_path / "private.jpg", VIEWS[0].colour)
    with pytest.raises(InputError, match=r"private\.jpg: no such file"):
        views_in(put(tmp_path / "in/transforms.json", json.dumps(content)))


def test_stanfords_views_go_to_their_room_and_area_5b_is_moved(tmp_path):
    # The documented x' = y - 4.09703582, y' = -x + 6.22617759, undone.
    to_5b = np.array([[0, -1, 0, 6.22617759], [1, 0, 0, 4.09703582], [0, 0, 1, 0], [0, 0, 0, 1]])
    rigs.stanford(tmp_path / "2d", [VIEWS[0]._replace(pose=to_5b @ VIEWS[0].pose)], "area_5b")
    rigs.stanford(tmp_path / "2d", VIEWS[1:3], "area_5a", "office_10")
    for room in ("Area_5/office_1", "Area_5/office_10", "Area_1/office_1"):
        put(tmp_path / f"3d/{room}/Annotations/wall_1.txt", "0 0 0 1 2 3\n")
    other, first, tenth = find_scans(str(tmp_path)).values()
    assert (other.frame_files, read_capture(tenth).total) == (None, 2)
    assert_same(read_view(*read_capture(first).frames), VIEWS[0])


@pytest.mark.parametrize("signs", [(1, 1, -1), (-1, 1, -1), (1, -1, -1)])
def test_normal_maps_face_away_whichever_way_their_x_and_y_point(tmp_path, signs):
    normal = np.array([0.48, -0.6, 0.64])
    depth = 1000 / (CAMERA.lift(COLUMNS.ravel(), ROWS.ravel(), np.ones(4800)) @ normal).clip(0.1)
    image = np.tile(np.rint(127.5 + 127.5 * normal * signs).astype(np.uint8), (60, 80, 1))
    image[0, 0] = 128
    view = VIEWS[0]._replace(depth=depth.reshape(60, 80).astype(np.uint16))
    rigs.stanford(tmp_path, [view], normals=image)
    [read] = views_in(tmp_path)
    np.testing.assert_allclose(read.normals[[0, 30], [0, 40]], [[0, 0, 0], normal], atol=0.01)


def test_a_crease_that_only_the_normal_map_shows_is_found(tmp_path):
    image = np.where(COLUMNS[..., None] < 40, [51, 128, 230], [204, 128, 230]).astype(np.uint8)
    rigs.stanford(tmp_path, VIEWS[:1], normals=image)
    [view] = views_in(tmp_path)
    assert not find_edges(view._replace(normals=None), ViewSettings()).edges.any()
    columns = np.nonzero(find_edges(view, ViewSettings()).edges)[1]
    assert np.abs(columns - 40).max() < 10


def test_a_manifest_lists_frames_with_their_own_poses_and_units(tmp_path):
    view, pose = VIEWS[1], VIEWS[1].pose.copy()
    pose[:3, 3] *= 100
    put(tmp_path / "a.png", cv2.resize(view.colour[..., ::-1], (160, 120)))
    np.save(tmp_path / "a.npy", view.depth / 1000)
    lens = {"fx": 120, "fy": 124, "cx": 79.5, "cy": 59.5, "width": 160, "height": 120}
    frame = {"Color": "a.png", "depth": "a.npy", "pose": pose.tolist(), "intrinsics": lens}
    content = {"units": "cm", "up": "y", "depth_scale": 1, "frames": [frame]}
    put(tmp_path / "bound3d-capture.json", json.dumps(content))
    assert read_capture(only_scan(tmp_path)).axes == Axes(0.01, "y")
    assert_same(views_in(tmp_path)[0]._replace(pose=view.pose), view)
    put(tmp_path / "bound3d-capture.json", json.dumps(content).replace("depth_scale", "depthscale"))
    with pytest.raises(InputError, match=r"capture\.json: unknown key.*did you mean 'depth_scale'"):
        views_in(tmp_path)
