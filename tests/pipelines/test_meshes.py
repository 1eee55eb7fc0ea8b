"""Meshes and splats through the commands."""

import csv
import shutil

import numpy as np
import pytest
import trimesh
from plyfile import PlyData

from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.scene import Cloud
from tests.commands import bound3d, label, names, summary, table, train
from tests.meshes import BOXES, cad_room, write_clicks, write_obj


@pytest.fixture(scope="module")
def cad(tmp_path_factory):
    root = tmp_path_factory.mktemp("cad")
    truth = write_obj(root / "room.obj")
    write_clicks(root / "clicks.csv")
    ran = bound3d(
        "label", root / "room.obj", "--clicks", root / "clicks.csv", "--out", root / "out"
    )
    assert (ran.status, summary(root / "out")["notes"]) == (0, [])
    return root, truth


def test_a_cad_room_is_labelled_over_its_faces(cad, tmp_path):
    (root, truth), source = cad, trimesh.util.concatenate(list(cad_room().values()))
    assert (
        np.column_stack(table(root / "out", "room").select(["x", "y", "z"])) == source.vertices
    ).all()
    assert bound3d("export", root / "out", "--format", "mesh", "--out", tmp_path).status == 0
    faces, classes = (
        PlyData.read(tmp_path / "room.ply")["face"],
        (tmp_path / "classes.txt").read_text(),
    )
    assert (np.stack(faces["vertex_indices"]) == source.faces).all()
    found = np.array([*classes.split(), ""])[faces["label"]]
    assert source.area_faces[found == truth].sum() > 0.9 * source.area
    assert ((faces["object"] < 0) == (found == "")).all()
    assert len(set(zip(faces["label"], faces["red"], faces["blue"], strict=True))) == len(
        set(found)
    )


def test_boxes_are_in_the_scans_own_frame(tmp_path):
    yaw = trimesh.transformations.rotation_matrix(0.4, [0, 0, 1])
    y_up = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 50], [0, 0, 0, 1]]) @ yaw
    scene = trimesh.Scene(cad_room()).apply_transform(y_up)
    (tmp_path / "=room.glb").write_bytes(scene.export(file_type="glb"))
    write_clicks(tmp_path / "clicks.csv", y_up)
    given = tmp_path / "=room.glb", "--clicks", tmp_path / "clicks.csv", "--out", tmp_path / "out"
    assert bound3d("label", *given).status == 0
    assert bound3d("export", tmp_path / "out", "--format", "boxes", "--out", tmp_path).status == 0
    rows = list(csv.DictReader((tmp_path / "boxes.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == sum(summary(tmp_path / "out")["objects_by_class"].values())
    bed = max((row for row in rows if row["class"] == "bed"), key=lambda row: float(row["area"]))
    found = [float(bed[key]) for key in ("x", "y", "z", "length", "width", "height", "yaw")]
    centre, size = BOXES["bed"]
    assert found == pytest.approx([*(y_up @ [*centre, 1])[:3], *size, 0.4], abs=0.08)
    assert (bed["scene"], bed["up"]) == ("'=room", "y")
    assert 5 < float(bed["area"]) < 10


def test_every_command_takes_a_meshs_store(cad, tmp_path):
    out = shutil.copytree(cad[0] / "out", tmp_path / "out")
    assert train(out, tmp_path / "run", "--set", "training.steps=2").status == 0
    assert (
        bound3d("predict", tmp_path / "run", cad[0] / "room.obj", "--out", tmp_path / "p").status
        == 0
    )
    for results in (out, tmp_path / "run", tmp_path / "p"):
        assert len(table(results, "room")) == len(table(out, "room"))
        assert bound3d("export", results, "--format", "mesh", "--out", results / "mesh").status == 0
    for kind in ("ply", "las", "pointcept"):
        assert bound3d("export", out, "--format", kind, "--out", tmp_path / kind).status == 0
    assert len(np.load(tmp_path / "pointcept/room/normal.npy")) == len(table(out, "room"))
    (tmp_path / "truth/room").mkdir(parents=True)
    np.save(tmp_path / "truth/room/segment.npy", np.zeros(len(table(out, "room")), int))
    (tmp_path / "classes.txt").write_text("wall\nfloor\nceiling\nbed\ncabinet\n")
    truth = "--truth", tmp_path / "truth", "--classes", tmp_path / "classes.txt"
    assert bound3d("report", out, *truth).status == bound3d("evaluate", out, *truth).status == 0

    (out / "surfaces/room.parquet").unlink()
    assert (
        bound3d(
            "label", cad[0] / "room.obj", "--clicks", cad[0] / "clicks.csv", "--out", out
        ).status
        == 0
    )
    assert summary(out)["labelled"] == ["room"]


def test_a_cloud_has_no_mesh_to_export(clean, tmp_path):
    ran = bound3d("export", clean, "--format", "mesh", "--out", tmp_path)
    assert (ran.status, "has no faces" in ran.err) == (1, True)


def test_faint_splats_keep_their_rows_and_get_no_label(rooms, clean):
    rows = table(clean, "plain")
    coord, random = np.column_stack(rows.select(["x", "y", "z"])), np.random.default_rng(0)
    colour = np.column_stack(rows.select(["red", "green", "blue"]))
    haze = random.uniform(coord.min(0), coord.max(0), (20_000, 3)).astype(np.float32)
    harmonics = np.pad((colour / 255 - 0.5) / 0.2820948, [(0, len(haze)), (0, 0)]).astype("f4")
    fields = {f"f_dc_{n}": harmonics[:, n] for n in range(3)}
    fields["opacity"] = np.repeat(np.float32([3, -3]), [len(coord), len(haze)])
    (rooms / "scans/plain.ply").write_bytes(encode_cloud(Cloud(np.vstack([coord, haze])), fields))
    assert "plain: passed over 20,000 faint splat(s)" in label(rooms).out
    found = names(rooms / "out", "plain")
    assert not any(found[len(coord) :])
    assert (found[: len(coord)] == names(clean, "plain")).mean() > 0.95
    assert (table(rooms / "out", "plain")["x"].to_numpy()[len(coord) :] == haze[:, 0]).all()
    assert train(rooms / "out", rooms / "run", "--set", "training.steps=1").status == 0
