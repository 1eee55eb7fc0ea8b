"""`inspect`, and the check of views against their cloud that it shares with `label`."""

import json

import numpy as np
import pytest

from bound3d_ray.errors import InputError
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.pipelines.labelling.scene_reading import read_here
from bound3d_ray.scene import Cloud
from bound3d_ray.synthetic.collection import write_frames
from tests.commands import bound3d, names, table
from tests.in_process import label_here, plan
from tests.rigs import OPENGL, put, stanford, text

TURN = np.array([[0.8, 0.6, 0], [-0.6, 0.8, 0], [0, 0, 1]])
FAULTS = {
    "scans.invert_poses=true": lambda view: view._replace(pose=np.linalg.inv(view.pose)),
    "scans.flip_cameras=true": lambda view: view._replace(pose=view.pose @ OPENGL),
    "scans.depth_scale=5000": lambda view: view._replace(depth=view.depth * 5),
    "scans.depth_scale=512": lambda view: view._replace(depth=(view.depth * 0.512).astype("u2")),
}


@pytest.fixture(scope="module")
def views(room):
    return [room.view(number) for number in range(8)]


@pytest.fixture(scope="module")
def cloud(room):
    return room.scan(0.06)[0]


@pytest.fixture
def write(tmp_path):
    def write(cloud, views):
        write_frames(str(tmp_path / "room"), views)
        if cloud:
            put(tmp_path / "room/cloud.ply", encode_cloud(cloud))
        return tmp_path / "room", put(tmp_path / "clicks.csv", "index,label\n0,a\n900,b\n")

    return write


def inspected(*arguments):
    ran = bound3d("inspect", *arguments, "--json")
    return ran.status, json.loads(ran.out)


def test_inspect_reports_points_spacing_views_and_clicks(write, views, cloud, tmp_path):
    write(cloud, views)
    grid = np.array([[x, y, 0] for x in range(30) for y in range(20)]) * 0.04
    np.save(tmp_path / "grid.npy", grid)
    rows = "grid,0,floor", "room,0,floor", "room,5,wall", "room,-1,wall"
    clicks = put(tmp_path / "clicks.csv", "\n".join(["scene,index,label", *rows]))
    status, found = inspected(tmp_path, "--clicks", clicks)
    flat, room = found["scenes"].values()
    assert (status, found["clicks"]) == (0, {"floor": 2, "wall": 2})
    assert (flat["layout"], flat["points"], flat["colour"]) == ("NPY", 600, False)
    assert [flat["spacing"], *flat["size"]] == pytest.approx([0.04, 1.16, 0.76, 0], abs=1e-3)
    assert (room["frames"], room["clicks"], len(room["notes"])) == (8, {"floor": 1, "wall": 1}, 1)
    assert 0.01 < room["depth_to_cloud"] < 0.04
    printed = bound3d("inspect", tmp_path, "--most", 1).out
    assert "1 NPY, 1 PLY with ScanNet export\n1 of them were read" in printed
    assert "600 points without colour, spacing 4 cm" in printed


def test_an_unknown_layout_is_told_what_was_looked_for(tmp_path):
    put(tmp_path / "a/scan.fbx", "a mesh")
    ran = bound3d("inspect", tmp_path)
    assert ran.status == 2
    assert all(
        word in ran.err for word in ("1 .fbx file", ".e57", "transforms.json", "Annotations")
    )


@pytest.mark.parametrize("remedy", FAULTS)
@pytest.mark.parametrize("has_cloud", [True, False])
def test_misaligned_views_fail_with_a_remedy_that_works(write, views, cloud, remedy, has_cloud):
    scan, clicks = write(cloud if has_cloud else None, [*map(FAULTS[remedy], views)])
    with pytest.raises(InputError, match=f"room: the views do not line up .*--set {remedy}"):
        label_here(scan, clicks, scan.parent / "out")
    if has_cloud:
        status, found = inspected(scan, "--set", remedy)
        assert (status, found["scenes"]["room"]["notes"]) == (0, [])


def test_a_turned_cloud_fails_unless_its_views_are_left_out(write, views, cloud):
    scan, clicks = write(cloud._replace(coord=cloud.coord @ TURN), views)
    status, found = inspected(scan)
    assert (status, found["scenes"]["room"]["points"]) == (1, len(cloud.coord))
    assert "the cloud was moved, turned" in found["failures"]["room"]
    arguments = scan, clicks, scan.parent / "out", "views.use_edges=false"
    assert label_here(*arguments)["room"].clicks == 2
    put(clicks, "view,u,v,label\n" + "".join(f"{view},240,300,floor\n" for view in range(4)))
    with pytest.raises(InputError, match="do not line up"):
        label_here(*arguments)


def test_an_aligned_s3dis_room_is_named_as_the_cause(views, cloud, tmp_path):
    stanford(tmp_path, views[:4], "area_3", "WC_1")
    for turn, status in ((np.eye(3), 0), (TURN, 1)):
        rows = text(np.column_stack([(cloud.coord @ turn).round(3), cloud.colour])[::2])
        put(tmp_path / "s3dis/Area_3/WC_1/Annotations/clutter_1.txt", rows)
        ran = bound3d("inspect", tmp_path)
        assert (ran.status, "S3DIS's aligned release" in ran.err) == (status, bool(status))


@pytest.mark.parametrize("part", ["sparse", "corner"])
def test_a_sparse_or_partial_cloud_raises_no_alarm(write, views, cloud, part):
    rows = slice(None, None, 15) if part == "sparse" else np.hypot(*cloud.coord.T[:2]) < 2.5
    status, found = inspected(write(Cloud(cloud.coord[rows]), views)[0])
    assert (status, found["scenes"]["room"]["notes"]) == (0, [])


def test_millimetres_with_y_up_give_the_labels_of_metres_with_z_up(write, views, cloud, tmp_path):
    metres, y_up = cloud.coord.astype(float).round(3), np.eye(4)[[1, 2, 0, 3]]
    found = []
    for matrix, scale, settings in (
        (np.eye(4), 1, ()),
        (y_up, 1000, ("scans.units=mm", "scans.up=y")),
    ):
        coord, poses = scale * metres @ matrix[:3, :3].T, [matrix @ view.pose for view in views]
        for pose in poses:
            pose[:3, 3] = pose[:3, 3].round(3) * scale
        moved = [view._replace(pose=pose) for view, pose in zip(views, poses, strict=True)]
        scan, clicks = write(cloud._replace(coord=coord), moved)
        x, y, z = coord[900]
        put(clicks, f"x,y,z,view,u,v,label\n{x},{y},{z},,,,a\n,,,2,240,300,b\n")
        assert label_here(scan, clicks, tmp_path / "out", *settings)["room"].clicks == 2
        np.testing.assert_array_equal(table(tmp_path / "out", "room")["y"], coord[:, 1])
        found.append(names(tmp_path / "out", "room"))
    np.testing.assert_array_equal(*found)


def test_damaged_boundaries_are_found_again_from_the_views(write, views, cloud, tmp_path):
    scan, clicks = write(cloud, views[:2])
    label_here(scan, clicks, tmp_path / "out")
    planned = plan(scan, clicks, tmp_path / "out", "seed=1")
    assert read_here(*planned.jobs, planned.run).edges == []
    with (tmp_path / "out/boundaries/room.npz").open("r+b") as file:
        file.seek(5000), file.write(b"damage")
    scene = read_here(*planned.jobs, planned.run)
    assert (scene.boundaries, [view.colour.size for view in scene.edges]) == (None, [0, 0])


def test_real_samples_are_recognised_and_line_up(real_data):
    status, found = inspected(real_data / "formats")
    assert (status, len(found["scenes"])) == (0, 11)
    # The two faces of a thinly sampled board, as on ShapeNet's shapes, read as one noisy surface.
    rooms = [scene for name, scene in found["scenes"].items() if not name.startswith("shapenet")]
    assert not any(scene["notes"] for scene in rooms)
    assert [found["scenes"][name]["up"] for name in ("3dmatch", "redwood")] == ["y", "y"]
    assert (
        inspected(real_data / "apartment/scans")[1]["scenes"]["scene0000_00"]["depth_to_cloud"]
        < 0.04
    )
