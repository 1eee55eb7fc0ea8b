"""Files as scanners, spreadsheets and scripts save them, and the files that lie beside them."""

import json
import struct
import subprocess
import sys
import unicodedata

import laspy
import numpy as np
import pye57
import pyproj
import pytest
from scipy.spatial.transform import Rotation

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import (
    SceneNames,
    choose_scans,
    find_scans,
    guessed_columns,
    read_fields,
    read_scan,
    scan_axes,
)
from bound3d_ray.method.geometry.nodes import voxel_downsample
from tests.commands import bound3d
from tests.formats.test_clouds import SURVEY, las, scan_of, table
from tests.in_process import label_here
from tests.rigs import put

RANDOM, COUNT, US_FOOT = np.random.default_rng(0), 2400, 1200 / 3937
COORD = (RANDOM.uniform(0, 1, (COUNT, 3)) * [2, 2, 0.02] + 1).round(4)
LABEL = RANDOM.integers(3, size=COUNT)
PAINTS = np.array([(140, 100, 60), (220, 215, 200), (40, 110, 150)])
SHADE = RANDOM.integers(-20, 21, (COUNT, 1)) + RANDOM.integers(-4, 5, (COUNT, 3))
COLOUR = (PAINTS[LABEL] + SHADE).astype(np.uint8)
GREY, ROW = COLOUR.mean(1).round(), np.arange(COUNT)
NORMAL = Rotation.random(COUNT, random_state=0).apply([0, 0, 1]).round(4)
PACKED = COLOUR.astype("u4") @ np.array([1 << 16, 1 << 8, 1], "u4")
WORDS = np.array(["floor", "wall", "office chair"])[LABEL]
PLAIN, COMMAS = table(COORD, COLOUR), table(COORD, COLOUR, between=",")


def assert_room(path):
    """As part of its folder, where a file can be overlooked."""
    scan = scan_of(path.parent)
    cloud = read_scan(scan)
    np.testing.assert_allclose(cloud.coord, COORD, atol=1e-6)
    np.testing.assert_array_equal(cloud.colour, COLOUR)
    return scan


def with_words(column, between):
    rows = [row.split() for row in PLAIN.splitlines()]
    pairs = zip(rows, WORDS, strict=True)
    return "".join(between.join([*r[:column], word, *r[column:]]) + "\n" for r, word in pairs)


def text_ply(names, kind, colour):
    lines = ["ply", "format ascii 1.0", f"element vertex {COUNT}"]
    lines += [f"property float {axis}" for axis in "xyz"]
    lines += [f"property {kind} {name}" for name in names.split()]
    return "\n".join([*lines, "end_header", table(COORD, colour)])


TEXTS = {
    "units in brackets": "X [m] Y [m] Z [m] R G B\n" + PLAIN,
    "ranges in brackets": "x (in m) y (in m) z (in m) r (0, 255) g (0, 255) b (0, 255)\n" + PLAIN,
    "bare units": "X / m Y / m Z / m Red Green Blue\n" + PLAIN,
    "units after an underscore": "x_m,y_m,z_m,color_r,color_g,color_b\n" + COMMAS,
    "a row of units": "x,y,z,r,g,b\nm,m,m,-,-,-\n" + COMMAS,
    "a name with a space": "X Y Z Scalar field R G B\n" + table(COORD, GREY / 255, COLOUR),
    "a name too few": "x y z r g b\n" + table(COORD, LABEL, COLOUR),
    "commas in the header only": "# z, y, x, b, g, r\n" + table(COORD[:, ::-1], COLOUR[:, ::-1]),
    "float colours": "//X Y Z Rf Gf Bf\n" + table(COORD, COLOUR / 255),
    "unknown colour names": "x y z rot gruen blau\n" + PLAIN,
    "packed colour": "x y z rgb\n" + table(COORD, PACKED),
    "survey names": "Northing Easting Height r g b\n" + table(COORD[:, [1, 0, 2]], COLOUR),
    "pandas": ",x,y,z,r,g,b\n" + table(ROW, COORD, COLOUR, between=","),
    "pandas without names": ",0,1,2,3,4,5\n" + table(ROW, COORD, COLOUR, between=","),
    "R": '"x" "y" "z" "r" "g" "b"\n' + table(ROW + 1, COORD, COLOUR),
    "row and column first": table(ROW % 60, ROW // 60, COORD, COLOUR),
    "words first": with_words(0, " "),
    "words between": with_words(3, "\t"),
    "words last": "x,y,z,r,g,b,class\n" + with_words(6, ","),
    "joined files": "x y z r g b\n".join(["", table(COORD[:9], COLOUR[:9]), ""])
    + table(COORD[9:], COLOUR[9:])
    + "Total: 2400 points\n",
    "long rows": table(COORD, COLOUR, RANDOM.random((COUNT, 60))),
    "normals and zeros": table(ROW, COORD, COLOUR, NORMAL, 0 * ROW),
    "a time first": table(1.7e9 + ROW / 1e5, COORD, COLOUR),
    "quoted cells": "".join(f'"{row}"\n' for row in COMMAS.replace(",", '","').splitlines()),
    "a separator ends each row": "x;y;z;r;g;b;\n" + COMMAS.replace(",", ";").replace("\n", ";\n"),
    "an alpha": table(COORD, COLOUR, 255 + 0 * ROW),
    "CloudCompare with a count": f"//X Y Z R G B\n{COUNT}\n" + PLAIN,
    "UTF-16": ("x\ty\tz\tr\tg\tb\r\n" + PLAIN.replace(" ", "\t")).encode("utf-16"),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text_gives_the_same_cloud_in_every_form(tmp_path, form):
    assert assert_room(put(tmp_path / "room.txt", TEXTS[form]))


@pytest.mark.parametrize("between", [" ", "\t", ";"])
def test_decimal_commas_are_not_taken_for_separators(tmp_path, between):
    coord = COORD.round(3) + 500
    text = "".join(between.join(f"{value:.3f}" for value in row) + "\n" for row in coord)
    put(tmp_path / "a.txt", text.replace(".", ","))
    np.testing.assert_allclose(read_scan(scan_of(tmp_path)).coord, coord)


@pytest.mark.parametrize("gap", ["", "NA", "nan"])
@pytest.mark.parametrize("row", [0, 1000])
def test_a_row_with_a_gap_keeps_its_place(tmp_path, gap, row):
    rows = table(COORD, between=",").splitlines()
    rows[row] = gap + rows[row][rows[row].index(",") :]
    coord = read_scan(scan_of(put(tmp_path / "a.csv", "\n".join(["x,y,z", *rows])).parent)).coord
    assert np.flatnonzero(np.isnan(coord).any(1)).tolist() == [row]
    np.testing.assert_array_equal(coord[:, 1], COORD[:, 1])


@pytest.mark.parametrize("noise", [0, 15])
@pytest.mark.parametrize(("scale", "shift"), [(1 / 255, 0), (1, 0), (257, 0), (16, -2048)])
@pytest.mark.parametrize("colour_scale", [1, 1 / 255, 257])
@pytest.mark.parametrize("order", ["ic", "ci", "icl", "cil", "ilc", "inc", "icn"])
def test_intensity_is_told_from_colour(tmp_path, noise, scale, shift, colour_scale, order):
    intensity = (GREY + np.random.default_rng(1).normal(0, noise, COUNT)).round().clip(0, 255)
    columns = {"i": intensity * scale + shift, "c": COLOUR * float(colour_scale)}
    columns |= {"l": LABEL, "n": NORMAL}
    np.save(tmp_path / "a.npy", np.column_stack([COORD, *map(columns.get, order)]))
    fields = read_fields(assert_room(tmp_path / "a.npy"))
    assert np.array_equal(fields["label"], LABEL) if order[-1] == "l" else "label" not in fields


def test_averaged_colours_are_colours(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([COORD, COLOUR + 0.25, LABEL]))
    np.testing.assert_array_equal(read_fields(assert_room(tmp_path / "a.npy"))["label"], LABEL)


def test_inspect_shows_a_guess_and_only_a_guess(tmp_path):
    put(tmp_path / "bare.xyz", table(COORD, GREY, COLOUR))
    put(tmp_path / "named.xyz", TEXTS["units in brackets"])
    assert guessed_columns(scan_of(tmp_path / "named.xyz")) is None
    guess = json.loads(bound3d("inspect", tmp_path, "--json").out)["scenes"]["bare"]
    assert guess["guessed_columns"] == "x y z intensity red green blue".split()
    assert bound3d("inspect", tmp_path).out.count("guessed as x y z intensity red") == 1


@pytest.mark.parametrize(
    ("header", "unit"), [("x[mm] y[mm] z[mm]", 0.001), ("X (US ft),Y (US ft),Z (US ft)", US_FOOT)]
)
def test_a_header_gives_the_unit(tmp_path, header, unit):
    scan = scan_of(put(tmp_path / "a.xyz", f"{header}\n{table(COORD)}"))
    assert scan_axes(scan, None).unit == unit


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("z y x own field\n" + table(COORD, LABEL), "5 names for 4 columns"),
        ("x,y,z,r,g,b,k\n" + with_words(2, ","), "column 'z' holds no numbers"),
    ],
    ids=["names", "words"],
)
def test_text_that_cannot_be_read_names_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_scan(scan_of(put(tmp_path / "a.xyz", text)))


PLYS = {
    "decimal commas": text_ply("r g b", "uchar", COLOUR).replace(".", ","),
    "carriage returns": text_ply("r g b", "uchar", COLOUR).replace("\n", "\r"),
    "fractions as bytes": text_ply("red green blue", "uchar", COLOUR / 255),
    "bytes as signed": text_ply("red green blue", "char", COLOUR.view("i1")),
    "scalar fields": text_ply("scalar_Red scalar_Green scalar_Blue", "float", COLOUR),
    "packed": text_ply("rgb", "uint", PACKED),
    "splats": text_ply("f_dc_0 f_dc_1 f_dc_2", "float", (COLOUR / 255 - 0.5) * 2 * np.pi**0.5),
}


@pytest.mark.parametrize("form", PLYS)
def test_a_ply_gives_the_same_cloud_in_every_form(tmp_path, form):
    assert assert_room(put(tmp_path / "room.ply", PLYS[form]))


def test_compressed_splats_are_named_as_such(tmp_path):
    with pytest.raises(InputError, match="compressed Gaussian splat"):
        read_scan(scan_of(put(tmp_path / "a.ply", text_ply("packed_position", "uint", ROW))))


@pytest.mark.parametrize(("scale", "odd"), [(1 / 255, 1.02), (1 / 255, 255), (1, 256), (1, 65535)])
def test_one_odd_value_changes_no_other_colour(tmp_path, scale, odd):
    colour = COLOUR * float(scale)
    colour[0, 0] = odd
    np.save(tmp_path / "a.npy", np.column_stack([COORD, colour]))
    found = read_scan(scan_of(tmp_path)).colour
    np.testing.assert_array_equal(found[1:], COLOUR[1:])
    assert found[0, 0] == 255


@pytest.mark.parametrize(
    ("kind", "spelling", "values"),
    [
        ("F", ".8e", (PACKED | 0x4B << 24).view("f4")),
        ("F", ".1f", (PACKED | 0x4C << 24).view("f4")),
        ("F", ".8e", PACKED.view("f4")),
        ("F", ".18e", PACKED),
        ("F", "d", PACKED | 255 << 24),
        ("I", "d", (PACKED | 255 << 24).view("i4")),
    ],
)
def test_packed_colour_in_a_text_pcd(tmp_path, kind, spelling, values):
    header = f"FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F {kind}\nPOINTS {COUNT}\nDATA ascii\n"
    rows = zip(table(COORD).splitlines(), values.tolist(), strict=True)
    body = "".join(f"{row} {value:{spelling}}\n" for row, value in rows)
    assert assert_room(put(tmp_path / "a.pcd", header + body))


def test_an_e57_keeps_the_colours_that_it_has_and_leaves_lost_beams_at_zero(tmp_path):
    place = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), COORD.T.copy(), strict=True))
    colour = dict(zip(("colorRed", "colorGreen", "colorBlue"), COLOUR.T.copy(), strict=True))
    with pye57.E57(str(tmp_path / "a.e57"), "w") as image:
        image.write_scan_raw(place | colour, translation=SURVEY * 1.0)
        holed = {name: axis * (ROW > 0) for name, axis in place.items()}
        image.write_scan_raw(holed, translation=SURVEY * 1.0)
    cloud = read_scan(scan_of(tmp_path))
    np.testing.assert_array_equal(cloud.colour[:COUNT], COLOUR)
    assert np.flatnonzero(~cloud.coord.any(1)).tolist() == [COUNT]


@pytest.mark.parametrize("shift", [SURVEY, (900, 2000, 150), (-2, -2, -2.5)])
@pytest.mark.parametrize("count", [1, 300, 10_000])
def test_rows_at_zero_are_passed_over(shift, count):
    nodes = voxel_downsample(np.vstack([np.zeros((count, 3)), COORD + shift]), None, 0.03)
    assert (nodes.node_of_point[:count] == -1).all()
    np.testing.assert_array_equal(nodes.coord, voxel_downsample(COORD + shift, None, 0.03).coord)


def test_boundaries_that_were_found_with_the_rows_at_zero_are_not_reused(tmp_path, monkeypatch):
    scan = put(tmp_path / "room.xyz", table(np.vstack([COORD, np.zeros((50, 3))])))
    clicks = put(tmp_path / "clicks.csv", "index,label\n0,floor\n")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(f"{voxel_downsample.__module__}._MOST_AT_ORIGIN", 50)
        earlier_release.setattr(f"{voxel_downsample.__module__}._BESIDE_ORIGIN", 2)
        assert label_here(scan, clicks, tmp_path / "out")["room"].skipped_points == 0
    record = label_here(scan, put(clicks, "index,label\n1,floor\n"), tmp_path / "out")["room"]
    assert (record.skipped_points, record.reused_boundaries) == (50, False)


def test_a_point_of_a_surface_may_lie_at_zero():
    assert voxel_downsample(COORD - COORD[7], None, 0.03).node_of_point.min() == 0


def camera_paths():
    time = np.arange(500) / 30
    place = np.column_stack([np.cos(time), np.sin(time), 1.5 + np.sin(3 * time) / 9])
    angles = np.column_stack([time / 3, np.sin(time) / 5, np.cos(time) / 9])
    turn, level = Rotation.from_euler("zyx", angles), Rotation.from_rotvec(angles * [1, 0, 0])
    upper = np.concatenate([turn.as_matrix(), place[..., None]], 2).reshape(-1, 12)
    full, frame = np.column_stack([upper, np.tile([0, 0, 0, 1], (500, 1))]), np.arange(500)
    colmap = table(frame, turn.as_quat(), place, 0 * frame).replace("\n", " a.jpg\n\n")
    return {
        "TUM": table(1e3 + time, place, turn.as_quat()),
        "about one axis": table(frame, place, level.as_quat()),
        "no time": table(place, turn.as_quat()),
        "KITTI": table(upper),
        "4x4 a row": table(full),
        "stacked": table(full.reshape(-1, 4)),
        "Euler angles": table(time, place, angles),
        "named angles": "x,y,z,roll,pitch,yaw\n" + table(place, angles, between=","),
        "times and positions": table(time, place),
        "inertial": "timestamp,a_x,a_y,a_z\n" + table(time, NORMAL[:500], between=","),
        "COLMAP": colmap,
    }


@pytest.mark.parametrize("form", camera_paths())
def test_a_camera_path_is_no_scan(tmp_path, form):
    put(tmp_path / "room.xyz", PLAIN)
    put(tmp_path / "other.txt", text := camera_paths()[form])
    if form in ("TUM", "KITTI"):
        np.save(tmp_path / "third.npy", np.loadtxt(text.splitlines()))
    assert list(find_scans(str(tmp_path))) == ["room"]
    with pytest.raises(InputError, match="a camera path"):
        read_scan(scan_of(tmp_path / "other.txt"))


def test_colmaps_sparse_points_are_no_scan(tmp_path):
    rows = table(ROW, COORD, COLOUR, GREY / 255).splitlines()
    put(tmp_path / "points3D.txt", "".join(r + " 1 2" * (n % 4) + "\n" for n, r in enumerate(rows)))
    with pytest.raises(UsageError, match="found no scan"):
        find_scans(str(tmp_path))


def keys(*pairs):
    values = [value for key, code in pairs for value in (key, 0, 1, code)]
    return 34735, struct.pack(f"<{4 + len(values)}H", 1, 1, 0, len(pairs), *values)


def wkt(system, version="WKT1_GDAL", vertical=None):
    text = pyproj.CRS(system).to_wkt(version)
    within = f',VERTCS["h",VERT_DATUM["h",2005],UNIT["{vertical}",1.0]]]'
    return 2112, (text[:-1] + within if vertical else text).encode()


@pytest.mark.parametrize(
    ("record", "outcome"),
    [
        (keys((3072, 2263)), US_FOOT),
        (keys((3072, 2222)), 0.3048),
        (keys((3072, 25832), (4096, 5783)), 1),
        (keys((3072, 2263), (4096, 6360)), US_FOOT),
        (keys((3072, 2263), (4096, 5703), (4099, 9003)), US_FOOT),
        (keys((3072, 32767), (3076, 9002)), 0.3048),
        (keys((3072, 2263), (4096, 5703)), "another unit.*scans.units"),
        (keys((2048, 4326)), "degrees"),
        (wkt("EPSG:2263+6360"), US_FOOT),
        (wkt("EPSG:2263+6360", "WKT2_2019"), US_FOOT),
        (wkt("EPSG:2263+6360", "WKT1_ESRI"), US_FOOT),
        (wkt(2263, vertical="US survey foot"), US_FOOT),
        (wkt(2263, vertical="metre"), "another unit"),
        (wkt("EPSG:25832+6360", "WKT2_2019"), "another unit"),
        (wkt(4326, "WKT2_2019"), "degrees"),
    ],
    ids=lambda value: "record" if isinstance(value, tuple) else None,
)
def test_las_units_come_from_the_reference_system(tmp_path, record, outcome):
    las(tmp_path / "a.las", records=[laspy.VLR("LASF_Projection", record[0], "", record[1])])
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            scan_axes(scan_of(tmp_path), None)
    else:
        assert scan_axes(scan_of(tmp_path), None).unit == outcome


@pytest.mark.parametrize(("stored", "written"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_in_either_spelling(stored, written):
    names = [unicodedata.normalize(stored, name) for name in ("Café", "café", "Süd/a")]
    listed = [unicodedata.normalize(written, name) for name in ("café", "SÜD")]
    assert SceneNames(names).choose(listed, "list") == sorted(names[1:])


def test_a_line_with_a_hash_is_a_comment_unless_it_names_a_scene(tmp_path):
    for name in ("#3", "#4", "hall"):
        put(tmp_path / f"scans/{name}.ply", "")
    listed = put(tmp_path / "list.txt", "# to do\n#3\n#hall\n")
    assert list(choose_scans(str(tmp_path / "scans"), str(listed))[0]) == ["#3"]
    with pytest.raises(UsageError, match="comments"):
        choose_scans(str(tmp_path / "scans"), str(put(listed, "# to do\n")))
    assert read_classes(str(put(listed, "# ours\nwall\n"))) == ["wall"]


def test_clicks_find_a_scan_whose_accents_are_spelt_otherwise(tmp_path):
    put(tmp_path / "scans/Bu\u0308ro.xyz", PLAIN)
    put(tmp_path / "clicks/B\u00fcro.csv", "index,label\n0,floor\n")
    [record] = label_here(tmp_path / "scans", tmp_path / "clicks", tmp_path / "out").values()
    assert record.clicks == 1


def test_a_phones_odometry_is_no_scene_and_the_manifest_is_named(tmp_path):
    rows = camera_paths()["TUM"].replace(" ", ", ")
    put(tmp_path / "odometry.csv", "timestamp, x, y, z, qx, qy, qz, qw\n" + rows)
    with pytest.raises(UsageError, match=r"(?s)found no scan.*bound3d-capture"):
        find_scans(str(tmp_path))


def test_listing_scans_imports_no_format_library():
    code = "import sys, bound3d_ray.formats.scans; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cv2", "laspy", "pye57", "pyproj"} & {*loaded}
