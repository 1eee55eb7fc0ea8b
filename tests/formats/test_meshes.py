"""Meshes, splats and PTX as files: what is read, and what is never opened."""

import json

import cv2
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from plyfile import PlyData, PlyElement

from bound3d_ray.errors import InputError
from bound3d_ray.formats.meshes.mesh import Mesh, place_samples, sampled_cloud
from bound3d_ray.formats.meshes.polygons import triangulate
from bound3d_ray.formats.scans import find_scans, read_scan, read_shape, scan_axes
from bound3d_ray.scene import Cloud

SQUARE = np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0]], float)
QUARTERS = np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]])  # top row first
TEXTURED = "mtllib a.mtl\n" + "".join(f"v {x} {y} {z}\nvt {x / 2} {y / 2}\n" for x, y, z in SQUARE)
TEXTURED += "usemtl paper\nf 1/1 2/2 3/3 4/4\n"


def only_scan(path):
    [scan] = find_scans(str(path)).values()
    return scan


def shape(path):
    return read_shape(only_scan(path))[0]


def assert_quartered(mesh, offset=0):
    coord, colour = sampled_cloud(mesh, place_samples(mesh, 0.1))
    x, y = (coord - offset)[:, :2].T
    clear = (np.abs(x - 1) > 0.01) & (np.abs(y - 1) > 0.01)
    assert clear.sum() > 800
    assert (colour == QUARTERS[(y < 1) * 1, (x > 1) * 1])[clear].all()


@pytest.mark.parametrize(
    "named", ["maps/A b.png", "MAPS\\a B.png", "-s 1 1 1 t.png", "C:\\x\\t.png"]
)
def test_an_obj_has_the_colours_of_its_texture(tmp_path, named):
    (tmp_path / "maps").mkdir()
    cv2.imwrite(
        str(tmp_path / ("t.png" if "t.png" in named else "maps/A b.png")), QUARTERS[..., ::-1]
    )
    (tmp_path / "a.obj").write_text(TEXTURED)
    (tmp_path / "a.mtl").write_text(f"newmtl paper\nKd 1 1 1\nmap_Kd {named}\n")
    assert_quartered(mesh := shape(tmp_path))
    assert (mesh.vertices.coord == SQUARE).all()
    assert not mesh.notes
    before = only_scan(tmp_path).identity()
    (tmp_path / "a.mtl").write_text("newmtl paper\n")
    assert only_scan(tmp_path).identity() != before


@pytest.mark.parametrize(
    "named", ["../t.png", "{outside}/t.png", "file://{outside}/t.png", "link.png"]
)
def test_a_texture_outside_the_folder_is_a_note_and_is_not_read(tmp_path, named):
    cv2.imwrite(str(tmp_path / "t.png"), QUARTERS)
    (room := tmp_path / "room").mkdir()
    (room / "link.png").symlink_to(tmp_path / "t.png")
    (room / "a.obj").write_text(TEXTURED)
    (room / "a.mtl").write_text(f"newmtl paper\nmap_Kd {named.format(outside=tmp_path)}\n")
    mesh = shape(room)
    assert (mesh.vertices.colour, len(mesh.faces)) == (None, 2)
    assert "is not in the mesh's folder" in mesh.notes[0]


def test_an_obj_as_people_write_it(tmp_path):
    text = "# a\r\n v 0 0 0 1 0 0\r\nv\t2 0 0 1 0 0\r\n"
    text += "v 9 9 9 0 0 1\r\nvn 0 0 1\r\nv 2 2 0 \\\r\n1 0 0\r\n"
    (tmp_path / "a.OBJ").write_text(text + "g x\r\nf -4//1 2//1  -1//1 # last", newline="")
    mesh = shape(tmp_path)
    assert mesh.faces.tolist() == [[0, 1, 3]]
    assert mesh.vertices.coord[2].tolist() == [9, 9, 9]
    assert mesh.vertices.colour[2:].tolist() == [[0, 0, 255], [255, 0, 0]]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.obj", "", "no vertices"),
        ("a.obj", "v 0 0 0\nv 1 0", "damaged or truncated vertex"),
        ("a.obj", "v 0 0 0\nf 1 1 2", "names a vertex that is not among the 1"),
        ("a.obj", "v 0 0 0\nf 1 1 1x", "line 2 is not a face"),
        ("a.glb", "glTF", "damaged or truncated"),
        ("a.gltf", '{"buffers": [{"uri": "../b.bin"}]}', "'../b.bin', which is not in its folder"),
        ("a.ptx", "2\n2\n" + "0 0 0\n" * 4 + "0 0 0 1\n" * 5, "truncated: 1 of 4"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        shape(tmp_path)


@pytest.mark.parametrize("kind", ["glb", "gltf", "draco"])
def test_gltf_is_posed_textured_and_y_up(tmp_path, kind):
    visual = trimesh.visual.TextureVisuals(
        SQUARE[:, :2] * 0.498 + 0.002, image=Image.fromarray(QUARTERS)
    )
    scene, square = trimesh.Scene(), trimesh.Trimesh(SQUARE, [[0, 1, 2], [0, 2, 3]], visual=visual)
    scene.add_geometry(square, transform=trimesh.transformations.translation_matrix([5, 6, 7]))
    if kind == "gltf":
        for name, data in scene.export(file_type="gltf").items():
            (tmp_path / name).write_bytes(data)
        assert json.loads((tmp_path / "model.gltf").read_text())["buffers"][0]["uri"].endswith(
            ".bin"
        )
    else:
        data = trimesh.exchange.gltf.export_glb(scene, extension_draco=kind == "draco")
        assert (b"KHR_draco" in data) == (kind == "draco")
        (tmp_path / "a.glb").write_bytes(data)
    assert_quartered(shape(tmp_path), [5, 6, 7])
    assert scan_axes(only_scan(tmp_path), None).up == "y"


def test_a_mesh_beside_a_cloud_of_its_name_is_no_second_scan(tmp_path):
    for name in ("a.ply", "a.obj", "b.obj", "b.glb"):
        (tmp_path / name).write_text("")
    assert [scan.path[-5:] for scan in find_scans(str(tmp_path)).values()] == ["a.ply", "b.glb"]


@pytest.mark.parametrize("options", [{"text": True}, {"byte_order": ">"}, {}])
def test_a_ply_gives_its_faces(tmp_path, options):
    rows = [(7, [0, 1, 2, 3], [0.5]), (8, [3, 1, 0], [])]
    faces = np.array(rows, [("flag", "u1"), ("vertex_indices", "O"), ("texcoord", "O")])
    vertices = PlyElement.describe(np.rec.fromarrays(SQUARE.T, names="x,y,z"), "vertex")
    faces = PlyElement.describe(faces, "face", val_types={"texcoord": "f4"})
    PlyData([vertices, faces], **options).write(str(tmp_path / "a.ply"))
    assert shape(tmp_path).faces.tolist() == [[0, 1, 2], [0, 2, 3], [3, 1, 0]]


@given(st.integers(0, 999), st.integers(4, 14))
def test_the_triangles_of_any_outline_cover_just_its_area(seed, corners):
    random = np.random.default_rng(seed)
    angle = (np.arange(corners) + random.uniform(0, 0.9, corners)) * 2 * np.pi / corners
    x, y = random.uniform(0.2, 2, corners) * [np.cos(angle), np.sin(angle)]
    coord = np.column_stack([x, y, 0 * x])
    triangles = coord[triangulate(coord, np.arange(corners), np.array([corners]))[0]]
    shoelace = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    assert trimesh.triangles.area(triangles).sum() == pytest.approx(shoelace)


def test_samples_fill_large_faces_evenly_and_leave_a_fine_mesh_alone():
    mesh = Mesh(Cloud(SQUARE + 4e6), np.array([[0, 1, 2], [0, 2, 3]], np.int32))
    coord = sampled_cloud(mesh, place_samples(mesh, 0.03)).coord - 4e6
    counts = np.histogram2d(*coord[:, :2].T, 20, [[0, 2]] * 2)[0]
    assert (counts.sum(), np.abs(coord[:, 2]).max()) == (len(coord), 0)
    assert 15 < counts.min() < counts.max() < 35
    assert not len(place_samples(mesh, 2).face)
    with pytest.raises(ValueError, match="scans.units"):
        place_samples(mesh._replace(vertices=Cloud(1000 * SQUARE)), 0.03)


def test_ptx_scans_are_put_in_one_frame(tmp_path):
    start = "2\n1\n0 0 0\n1 0 0\n0 1 0\n0 0 1\n"
    first = start + "0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 20 30 1\n1 2 3 0.5 9 8 7\n0 0 0 0.5 0 0 0\n"
    second = start + "1 0 0 0\n0 1 0 0\n0 0 1 0\n0 0 0 1\n4 5 6 0.1\n7 8 9 0.2\n"
    (tmp_path / "a.ptx").write_text(first + "\n" + second, newline="\r\n")
    coord, colour = read_scan(only_scan(tmp_path))
    assert coord.tolist() == [[8, 21, 33], [4, 5, 6], [7, 8, 9]]
    assert colour[:2].tolist() == [[9, 8, 7], [128] * 3]
