"""Clouds in each format, from independent writers."""

import io
import struct
from unittest import mock

import laspy
import numpy as np
import pye57
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.parsing import HEAD_BYTES
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.formats.scans import find_scans, read_scan, scan_axes
from bound3d_ray.formats.truth import read_truth
from bound3d_ray.scene import Axes, Cloud
from bound3d_ray.settings import ScanSettings
from tests import rigs
from tests.damage import damaged, damages
from tests.rigs import put

RANDOM = np.random.default_rng(0)
SURVEY = np.array([512_000, 5_403_000, 300])
COORD = RANDOM.uniform(0, 5, (120, 3)).round(3) + SURVEY
COLOUR = (RANDOM.integers(200, size=(120, 1)) + RANDOM.integers(56, size=(120, 3))).astype(np.uint8)
LABEL = RANDOM.integers(3, size=120)
NORMAL = np.tile([0, 0.6, 0.8], (120, 1))
PACKED = COLOUR.astype("u4") @ np.array([1 << 16, 1 << 8, 1], "u4")


def table(*columns, between=" ", end="\n"):
    return "".join(between.join(f"{v:.10g}" for v in row) + end for row in np.column_stack(columns))


def las(path, scale=257, records=()):
    data = laspy.create(point_format=3)
    data.header.offsets, data.header.scales = SURVEY, [0.001] * 3
    data.x, data.y, data.z = COORD.T
    data.red, data.green, data.blue = COLOUR.T.astype("u2") * scale
    data.classification = LABEL + 1
    data.vlrs.extend(records)
    data.write(path)


def e57(path):
    """Two scans, the second from a scanner that was turned by a quarter."""
    turned = (COORD[60:] - SURVEY) @ [[0, -1, 0], [1, 0, 0], [0, 0, 1]]
    with pye57.E57(str(path), "w") as image:
        for local, colour, turn in (
            (COORD[:60] - SURVEY, COLOUR[:60], [1, 0, 0, 0]),
            (turned, COLOUR[60:], [0.5**0.5, 0, 0, 0.5**0.5]),
        ):
            names = "cartesianX cartesianY cartesianZ colorRed colorGreen colorBlue".split()
            columns = [np.append(column, column[:1]) for column in (*local.T, *colour.T)]
            data = dict(zip(names, columns, strict=True))
            data["cartesianInvalidState"] = np.array([0] * 60 + [2], np.int8)
            image.write_scan_raw(data, rotation=np.array(turn, float), translation=SURVEY * 1.0)


def pcd(path, encoding):
    """With padding, as PCL writes its points."""
    columns = [*COORD.T, np.zeros((120, 4), "u1"), PACKED, LABEL.astype("i2")]
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS x y z _ rgb label\nSIZE 8 8 8 1 4 2\nTYPE F F F U F I\n"
        f"COUNT 1 1 1 4 1 1\nWIDTH 60\nHEIGHT 2\nPOINTS 120\nDATA {encoding}\n"
    )
    body = b"".join(column[row].tobytes() for row in range(120) for column in columns)
    if encoding == "ascii":
        body = table(*columns[:4], np.where(LABEL, PACKED, PACKED.view("f4")), LABEL).encode()
    elif encoding == "binary_compressed":
        plain = b"".join(np.ascontiguousarray(column).tobytes() for column in columns)
        runs = [b"\x17" + plain[at : at + 24] for at in range(0, len(plain), 24)]
        runs[121:140] = [b"\xe0\xdb\x00"] * 2  # twice 228 more of the byte before
        body = struct.pack("<II", len(b"".join(runs)), len(plain)) + b"".join(runs)
    put(path, header.encode() + body)


def ply_with_lists(path, **options):
    layout = [("x", "f8"), ("seen", object), ("y", "f8"), ("z", "f8"), *[(c, "u1") for c in "rgb"]]
    rows = [(x, np.arange(n % 3), y, z, *COLOUR[n]) for n, (x, y, z) in enumerate(COORD)]
    PlyData([PlyElement.describe(np.array(rows, layout), "vertex")], **options).write(str(path))


WRITERS = {
    "16-bit.las": las,
    "shifted.LAZ": lambda path: las(path, 256),
    "8-bit.las": lambda path: las(path, 1),
    "two.e57": e57,
    "text.pcd": lambda path: pcd(path, "ascii"),
    "binary.pcd": lambda path: pcd(path, "binary"),
    "packed.pcd": lambda path: pcd(path, "binary_compressed"),
    "lists.ply": ply_with_lists,
    "text-lists.ply": lambda path: ply_with_lists(path, text=True),
    "label.txt": lambda path: put(path, table(COORD, COLOUR, LABEL)),
    "intensity.xyz": lambda path: put(
        path, table(COORD, LABEL, COLOUR, between="\t", end="\t\r\n")
    ),
    "unit.xyzrgb": lambda path: put(path, table(COORD, NORMAL, COLOUR / 255, end="\r")),
    "leica.pts": lambda path: put(
        path,
        "".join(
            f"60\n{table(COORD[s], -LABEL[s], COLOUR[s])}" for s in (slice(60), slice(60, 120))
        ),
    ),
    "cloudcompare.asc": lambda path: put(
        path, "//X,Y,Z,Label,R,G,B\n120\n" + table(COORD, LABEL, COLOUR, between=",")
    ),
    "german.csv": lambda path: put(
        path,
        '\ufeffRaum 4;;\n\nBlue;"Green";Red;z [m];y [m];x [m]\n'
        + table(COLOUR[:, ::-1], COORD[:, ::-1], between=";").replace(".", ",")
        + ";;;;;\n",
    ),
    "table.npy": lambda path: np.save(
        path, np.asfortranarray(np.column_stack([COORD, COLOUR, LABEL]))
    ),
    "records.npy": lambda path: np.save(
        path, np.rec.fromarrays([*COORD.T, *COLOUR.T], names=[*"XYZRGB"])
    ),
    "arrays.npz": lambda path: np.savez_compressed(
        path, points=COORD, colors=COLOUR / 255, labels=LABEL
    ),
}
LABELLED = [
    name for name in WRITERS if name.endswith(("las", "LAZ", "pcd", "txt", "asc", "e.npy", "npz"))
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clouds")
    for name, write in WRITERS.items():
        write(folder / name)
    return folder


def scan_of(path, **chosen):
    [scan] = find_scans(str(path), ScanSettings(**chosen)).values()
    return scan


def assert_whole(cloud):
    np.testing.assert_allclose(cloud.coord, COORD, atol=1e-5, rtol=0)
    np.testing.assert_array_equal(cloud.colour, COLOUR)


@pytest.mark.parametrize("name", WRITERS)
def test_survey_coordinates_colours_and_labels_come_back(folder, name):
    scan = find_scans(str(folder))[name.rpartition(".")[0]]
    assert_whole(read_scan(scan))
    if name in LABELLED:
        np.testing.assert_array_equal(read_truth(scan, 120, "abc").segment, LABEL)


def test_every_format_and_layout_is_read_from_a_bucket(folder, minio, tmp_path):
    import fsspec

    from bound3d_ray.formats.capture import read_capture
    from bound3d_ray.formats.captures.images import read_view
    from tests.formats.test_captures import VIEWS, assert_same

    for number, write in enumerate(rigs.RIGS.values()):
        write(tmp_path / f"rig{number}/room", VIEWS[:2])
    s3 = fsspec.filesystem("s3", use_listings_cache=False)
    s3.mkdir("formats")
    s3.put(str(folder), "formats/clouds", recursive=True)
    s3.put(str(tmp_path), "formats/rigs", recursive=True)
    scans = find_scans("s3://formats").values()
    assert len(scans) == len(WRITERS) + len(rigs.RIGS)
    for scan in scans:
        if scan.clouds:
            assert_whole(read_scan(scan))
        else:
            assert_same(read_view(read_capture(scan).frames[1]), VIEWS[1])


def test_a_pcd_that_open3d_compressed_keeps_its_unmeasured_points(tmp_path):
    import open3d as o3d

    coord = np.repeat(COORD - SURVEY, 20, 0).astype(np.float32)
    coord[5] = np.nan
    cloud = o3d.t.geometry.PointCloud(o3d.core.Tensor(coord))
    o3d.t.io.write_point_cloud(str(tmp_path / "a.pcd"), cloud, compressed=True)
    assert (tmp_path / "a.pcd").stat().st_size < coord.nbytes / 4
    np.testing.assert_array_equal(read_scan(scan_of(tmp_path)).coord, coord)


def test_other_files_with_a_clouds_suffix_are_no_scenes(tmp_path):
    put(tmp_path / "room.ply", "")
    put(tmp_path / "room.csv", "x,y,z,label\n" + table(COORD, LABEL, between=","))
    put(tmp_path / "clicks.csv", "x,y,z,label\n" + "1,2,3,wall\n" * 200)
    put(tmp_path / "notes.txt", "Scanned in May.\n" * 200)
    put(tmp_path / "transforms.json", "{}")
    put(tmp_path / "pose.txt", table(np.eye(4)))
    np.save(tmp_path / "depth.npy", np.zeros((480, 640)))
    np.savez(tmp_path / "boundaries.npz", fused_coord=COORD)
    assert list(find_scans(str(tmp_path))) == ["room"]
    put(tmp_path / "room.las", "")
    with pytest.raises(UsageError, match="two scans are named 'room'"):
        find_scans(str(tmp_path))


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=25)
@given(damages, st.sampled_from([300, None]))
def test_damage_gives_a_cloud_or_an_error_that_names_the_file(folder, name, damage, within):
    with damaged(folder / name, damage, within):
        try:
            outcome = read_scan(scan_of(folder / name)).coord.shape[1] == 3
        except InputError as error:
            outcome = str(error).startswith(f"{folder / name}: ")
    assert outcome


@pytest.mark.parametrize(
    "name", [name for name in WRITERS if name[-3:] not in ("txt", "xyz", "rgb", "csv", "pts")]
)
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_a_cut_file_is_refused(folder, name, share):
    with damaged(folder / name, (share, None)), pytest.raises(InputError, match=name):
        read_scan(scan_of(folder / name))


def test_a_bad_row_of_text_is_named_by_its_line(tmp_path):
    put(tmp_path / "a.xyz", "x y z\n" + table(COORD[:5]) + "1 2\n" + table(COORD))
    with pytest.raises(InputError, match=r"a\.xyz: line 7 is not 3 numbers"):
        read_scan(scan_of(tmp_path))


def promising(folder, name, count):
    """The file, with a header that says `count` points."""
    data = encode_cloud(Cloud(COORD)) if name.endswith("ply") else (folder / name).read_bytes()
    if name.endswith("npy"):
        stream = io.BytesIO()
        header = {"descr": "<f8", "fortran_order": False, "shape": (count, 3)}
        np.lib.format.write_array_header_1_0(stream, header)
        return stream.getvalue()
    if name.lower().endswith(("las", "laz")):
        return data[:107] + struct.pack("<I", count) + data[111:]
    if name.endswith("e57"):
        at = data.index(b'recordCount="61"')
        return data[:at] + b'recordCount="%d"' % count + data[at + 24 :]
    return data.replace(b"vertex 120", b"vertex %d" % count).replace(
        b"POINTS 120", b"POINTS %d" % count
    )


@pytest.mark.parametrize(
    "name", ["a.ply", "8-bit.las", "shifted.LAZ", "two.e57", "binary.pcd", "table.npy", "label.txt"]
)
def test_too_large_a_scan_is_refused_from_its_header(folder, tmp_path, name):
    data = promising(folder, name, 600_000_000)
    with put(tmp_path / name, data * (HEAD_BYTES // len(data) + 1)).open("r+b") as file:
        file.truncate(40 << 30)  # a hole, which takes no room
    with (
        mock.patch("bound3d_ray.formats.parsing.read_bytes", side_effect=AssertionError),
        pytest.raises(InputError, match=f"{name}: .* points, but a scan may have 500,000,000"),
    ):
        read_scan(scan_of(tmp_path / name))


@pytest.mark.parametrize("name", ["a.ply", "8-bit.las", "binary.pcd", "packed.pcd", "table.npy"])
def test_a_header_that_promises_more_than_the_file_holds_is_refused(folder, tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: truncated"):
        read_scan(scan_of(put(tmp_path / name, promising(folder, name, 400_000_000))))


def test_objects_in_a_numpy_file_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[1, 2, {}]] * 200, object))
    with pytest.raises(InputError, match="holds Python objects"):
        read_scan(scan_of(tmp_path))


@pytest.mark.parametrize(
    ("record", "outcome"),
    [
        ((34735, struct.pack("<8H", 1, 1, 0, 1, 3076, 0, 1, 9003)), 1200 / 3937),
        ((2112, b'PROJCS["a",GEOGCS["b",UNIT["degree",0.0174]],UNIT["foot",0.3048]]'), 0.3048),
        (
            (
                2112,
                b'PROJCRS["a",BASEGEOGCRS["b",LENGTHUNIT["metre",1]],CS[Cartesian,2],LENGTHUNIT["foot",0.3048]]',
            ),
            0.3048,
        ),
        ((2112, b'COMPD_CS[PROJCS[UNIT["metre",1]],VERT_CS[UNIT["foot",0.3048]]]'), "another unit"),
        ((2112, b'GEOGCS["WGS 84",UNIT["degree",0.0174]]'), "degrees"),
    ],
)
def test_a_reference_system_gives_the_unit(tmp_path, record, outcome):
    las(tmp_path / "a.las", records=[laspy.VLR("LASF_Projection", record[0], "", record[1])])
    if isinstance(outcome, str):
        with pytest.raises(InputError, match=outcome):
            scan_axes(scan_of(tmp_path), None)
    else:
        assert scan_axes(scan_of(tmp_path), None) == Axes(outcome)
    assert scan_axes(scan_of(tmp_path, units="cm", up="y"), None) == Axes(0.01, "y")


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_axes_turn_a_scan_upright_without_mirroring_it(up):
    axes, basis = Axes(0.5, up), np.eye(3)
    direction = basis["xyz".index(up[-1])] * (-1 if "-" in up else 1)
    np.testing.assert_array_equal(axes.upright(direction[None]), [[0, 0, 0.5]])
    assert np.linalg.det(axes.upright(basis)) == pytest.approx(0.125)
    np.testing.assert_array_equal(axes.restored(axes.upright(COORD)), COORD)
