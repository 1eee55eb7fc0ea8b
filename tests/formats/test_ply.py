import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from plyfile import PlyData, PlyElement

from bound3d_ray.errors import InputError
from bound3d_ray.formats.fields import truth_of
from bound3d_ray.formats.ply import encode_cloud, read_cloud, read_fields
from bound3d_ray.scene import Cloud

COORD = np.random.default_rng(0).uniform(-5, 5, (20, 3))
COLOUR = np.random.default_rng(1).integers(256, size=(20, 3), dtype=np.uint8)


def written(fields, faces_first=False, **options):
    """A mesh of triangles and quads, from an independent writer."""
    vertices = PlyElement.describe(np.rec.fromarrays(fields.values(), names=list(fields)), "vertex")
    polygons = np.empty(6, [("vertex_indices", object), ("flag", "u2")])
    polygons["vertex_indices"], polygons["flag"] = [np.arange(3 + n % 2) for n in range(6)], 1
    faces = PlyElement.describe(polygons, "face", len_types={"vertex_indices": "u2"})
    stream = io.BytesIO()
    PlyData([faces, vertices] if faces_first else [vertices, faces], **options).write(stream)
    return stream.getvalue()


def xyz(kind="f4"):
    return dict(zip("xyz", COORD.astype(kind).T, strict=True))


def rgb(values):
    return dict(zip(("red", "green", "blue"), values.T, strict=True))


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("ply") / "scan.ply"

    def save(data):
        path.write_bytes(data)
        return str(path)

    return save


@pytest.mark.parametrize("options", [{"text": True}, {"byte_order": "<"}, {"byte_order": ">"}])
@pytest.mark.parametrize("kind", ["f4", "f8"])
@pytest.mark.parametrize("faces_first", [False, True])
def test_every_encoding_gives_the_points_at_their_precision(save, options, kind, faces_first):
    cloud = read_cloud(save(written(rgb(COLOUR) | xyz(kind), faces_first, **options)))
    np.testing.assert_array_equal(cloud.coord.astype(kind), COORD.astype(kind))
    assert cloud.coord.dtype == ("f8" if "text" in options else kind)
    np.testing.assert_array_equal(cloud.colour, COLOUR)


@pytest.mark.parametrize("values", [COLOUR / 255, COLOUR.astype("f4"), COLOUR.astype("u2") * 257])
def test_colour_is_read_at_any_scale(save, values):
    np.testing.assert_array_equal(read_cloud(save(written(xyz() | rgb(values)))).colour, COLOUR)


def test_windows_line_ends_and_no_colour(save):
    cloud = read_cloud(save(written(xyz("f8"), text=True).replace(b"\n", b"\r\n")))
    np.testing.assert_array_equal(cloud.coord, COORD)
    assert cloud.colour is None


def test_labels_in_a_scalar_field(save):
    values = np.append(np.arange(19, dtype="f4"), np.nan)
    truth = truth_of(read_fields(save(written(xyz() | {"scalar_Label": values}))), None, 0, 19)
    assert truth.segment.tolist() == [*range(19), -1]


def test_our_files_open_elsewhere():
    vertex = PlyData.read(io.BytesIO(encode_cloud(Cloud(COORD, COLOUR))))["vertex"]
    np.testing.assert_array_equal(vertex["y"], COORD[:, 1])
    np.testing.assert_array_equal(vertex["blue"], COLOUR[:, 2])


def test_a_binary_file_cut_anywhere_is_refused(save):
    data = written(xyz())
    for length in range(3, len(data)):
        with pytest.raises(InputError, match=r"scan\.ply: truncated"):
            read_cloud(save(data[:length]))


@pytest.mark.parametrize("options", [{"text": True}, {}])
@pytest.mark.parametrize("element", [b"vertex 20", b"face 6"])
def test_a_header_that_promises_too_much_is_refused(save, options, element):
    data = written(xyz(), **options).replace(element, element + b"0" * 25)
    with pytest.raises(InputError, match="truncated"):
        read_cloud(save(data))


@given(st.booleans(), st.integers(0, 500), st.binary(min_size=1, max_size=4))
def test_damage_gives_a_cloud_or_an_error_that_names_the_file(save, text, at, junk):
    data = written(xyz() | rgb(COLOUR), text=text)
    try:
        outcome = read_cloud(save(data[:at] + junk + data[at + len(junk) :])).coord.shape[1]
    except InputError as error:
        outcome = str(error).partition(": ")[0][-8:]
    assert outcome in (3, "scan.ply")
