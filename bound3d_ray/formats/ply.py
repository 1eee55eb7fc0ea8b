"""PLY clouds and meshes."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Bytes, Ints, kernel
from bound3d_ray.formats.colours import RGB
from bound3d_ray.formats.fields import Fields, cloud_of
from bound3d_ray.formats.meshes.mesh import NO_FACES
from bound3d_ray.formats.meshes.polygons import triangulate
from bound3d_ray.formats.parsing import check_points, parsing, read_checked
from bound3d_ray.scene import Cloud

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = dict(
    zip(
        "char uchar short ushort int uint float double".split()
        + "int8 uint8 int16 uint16 int32 uint32 float32 float64 int64 uint64".split(),
        "i1 u1 i2 u2 i4 u4 f4 f8".split() * 2 + ["i8", "u8"],
        strict=True,
    )
)
_LONGEST_HEADER = 1 << 20

Polygons = tuple[Ints, Ints]  # the vertices of all faces, and how many each face has
_NO_POLYGONS: Polygons = np.empty(0, np.int32), np.empty(0, np.int64)


@dataclass
class _Element:
    name: str
    count: int
    # Each property's name and type, and for a list the type of its length.
    properties: list[tuple[str, str, str | None]] = field(default_factory=list)

    def has_lists(self) -> bool:
        return any(length for _, _, length in self.properties)

    def corner_list(self) -> int:
        """The place of a face's vertices among its properties, or -1."""
        lists = [length and name.startswith("vertex_ind") for name, _, length in self.properties]
        return lists.index(True) if self.name == "face" and True in lists else -1

    def scalars(self) -> list[tuple[str, str]]:
        return [(name, kind) for name, kind, length in self.properties if not length]


def read_cloud(path: str) -> Cloud:
    with parsing(path):
        return cloud_of(read_fields(path))


def read_fields(path: str) -> Fields:
    return _read(path, with_faces=False)[0]


def read_mesh(path: str) -> tuple[Fields, Ints]:
    """With its faces as triangles (F, 3), if it has any."""
    fields, (corners, sizes) = _read(path, with_faces=True)
    if not len(sizes):
        return fields, NO_FACES
    with parsing(path):
        return fields, corners[triangulate(cloud_of(fields).coord, corners, sizes)[0]]


def _read(path: str, with_faces: bool) -> tuple[Fields, Polygons]:
    data = read_checked(path, _parse_header)
    with parsing(path):
        order, elements, start = _parse_header(data)
        if order == "=":
            return _text_fields(data[start:], elements, with_faces)
        rows, polygons = _binary_rows(data, start, elements, order, with_faces)
    return {name: rows[name] for name in rows.dtype.names or ()}, polygons


def encode_cloud(
    cloud: Cloud,
    more: Fields | None = None,
    comments: Sequence[str] = (),
    faces: tuple[Ints, Fields] | None = None,
) -> bytes:
    """`faces` are triangles, with their own fields."""
    columns = dict(zip("xyz", cloud.coord.T, strict=True))
    if cloud.colour is not None:
        columns |= zip(RGB, cloud.colour.T, strict=True)
    columns |= more or {}
    header = ["ply", "format binary_little_endian 1.0"]
    header += [f"comment {comment.encode('unicode_escape').decode()}" for comment in comments]
    header += [f"element vertex {len(cloud.coord)}", *_properties(columns)]
    body = [_packed([*columns.values()])]
    if faces:
        corners, of_faces = faces
        header += [f"element face {len(corners)}", "property list uchar int vertex_indices"]
        header += _properties(of_faces)
        threes = np.full(len(corners), 3, np.uint8)
        body.append(_packed([threes, *corners.astype(np.int32).T, *of_faces.values()]))
    return b"".join(["\n".join([*header, "end_header\n"]).encode(), *body])


def _properties(columns: Fields) -> list[str]:
    spelling = {kind: name for name, kind in reversed(_TYPES.items())}
    return [f"property {spelling[c.dtype.str[1:]]} {name}" for name, c in columns.items()]


def _packed(columns: list[NDArray[Any]]) -> bytes:
    layout = [(f"f{n}", "<" + column.dtype.str[1:]) for n, column in enumerate(columns)]
    return np.rec.fromarrays(columns, layout).tobytes()


def _parse_header(data: bytes) -> tuple[str, list[_Element], int]:
    """The byte order, the elements, and where their data starts."""
    if not data.removeprefix(b"\xef\xbb\xbf").lower().startswith(b"ply"):
        raise ValueError("not a PLY file" if data else "the file is empty")
    # Binary data may start with a line feed, so the first line says how lines end.
    line_end = rb"\r" if re.match(rb"[^\r\n]*\r[^\r\n]", data) else rb"\r?\n"
    end = re.search(rb"[\r\n]end_header[ \t]*" + line_end, data[:_LONGEST_HEADER])
    if not end:
        raise ValueError("truncated: the header has no end")
    order, elements = None, list[_Element]()
    for number, line in enumerate(data[: end.start()].lower().splitlines()[1:], 2):
        match line.decode("latin-1").split():
            case [] | ["comment" | "obj_info", *_]:
                pass
            case ["format", name, _] if name in _BYTE_ORDERS:
                order = _BYTE_ORDERS[name]
            case ["element", name, count] if count.isdecimal():
                elements.append(_Element(name, int(count)))
            case ["property", kind, name] if elements and kind in _TYPES:
                elements[-1].properties.append((name, _TYPES[kind], None))
            case ["property", "list", length, kind, name] if (
                elements and {length, kind} <= _TYPES.keys()
            ):
                elements[-1].properties.append((name, _TYPES[kind], _TYPES[length]))
            case _:
                raise ValueError(f"line {number} of the header is not PLY: {line[:60]!r}")
    if order is None:
        raise ValueError("the header names no format")
    vertex = next((element for element in elements if element.name == "vertex"), None)
    if vertex is None or not vertex.count or not vertex.scalars():
        raise ValueError("the file has no vertices")
    if "packed_position" in dict(vertex.scalars()):
        raise ValueError("a compressed Gaussian splat file; save it as an uncompressed PLY")
    check_points(vertex.count)
    return order, [element for element in elements if element.properties], end.end()


def _truncated(element: _Element, whole: int) -> ValueError:
    return ValueError(f"truncated: {whole:,} of {element.count:,} `{element.name}` rows are there")


def _binary_rows(
    data: bytes, start: int, elements: list[_Element], order: str, with_faces: bool
) -> tuple[NDArray[Any], Polygons]:
    polygons = _NO_POLYGONS
    for element in elements:
        layout = np.dtype([(name, order + kind) for name, kind in element.scalars()])
        whole = (len(data) - start) // max(layout.itemsize, 1)
        end, wanted = start + element.count * layout.itemsize, element.name == "vertex"
        scalars = np.frombuffer(data, np.uint8, offset=start)
        if element.has_lists() and whole >= element.count:
            sizes = np.array([(int(k[1]), int(n[1]) if n else 0) for _, k, n in element.properties])
            place = element.corner_list() if with_faces else -1
            stored, lengths = scalars, np.empty(element.count * (place >= 0), np.int64)
            scalars = np.empty(len(stored) if place >= 0 else (end - start) * wanted, np.uint8)
            walked = _walk(stored, element.count, sizes, order == "<", place, scalars, lengths)
            whole, end = walked[0], start + walked[1]
            if place >= 0 and whole == element.count:
                corners = np.frombuffer(
                    scalars, order + element.properties[place][1], lengths.sum()
                )
                polygons = corners.astype(np.int32), lengths
        if whole < element.count:
            raise _truncated(element, whole)
        if wanted:
            rows = np.frombuffer(scalars, layout, element.count)
        start = end
    return rows, polygons


@kernel
def _walk(
    data: Bytes, count: int, sizes: Ints, little: bool, place: int, kept: Bytes, lengths: Ints
) -> tuple[int, int]:
    """Walks rows of (item size, length size) properties. Returns the whole rows and their end.

    It fills `kept` and `lengths` from the list at `place`, or else `kept` from all that is no list.
    """
    at = filled = 0
    for done in range(count):
        for p in range(len(sizes)):
            width, items = sizes[p, 1], int(sizes[p, 1] == 0)
            if at + width > len(data):
                return done, at
            for byte in range(width):
                value = int(data[at + (width - 1 - byte if little else byte)])
                items = min(items << 8 | value, len(data))
            at, size = at + width, items * sizes[p, 0]
            if at + size > len(data):
                return done, at
            if p == place:
                lengths[done] = items
            if p == place or (place < 0 and not width):
                for byte in range(min(size, len(kept) - filled)):
                    kept[filled] = data[at + byte]
                    filled += 1
            at += size
    return count, at


def _text_polygons(lines: list[bytes], element: _Element) -> Polygons:
    corners, sizes = list[bytes](), list[int]()
    for words in map(bytes.split, lines):
        for _, _, length in element.properties[: element.corner_list()]:
            words = words[1 + (int(words[0]) if length else 0) :]
        sizes.append(int(words[0]))
        corners += words[1 : 1 + sizes[-1]]
    if len(corners) != sum(sizes):
        raise ValueError("damaged or truncated faces")
    return np.array([*map(int, corners)], np.int32), np.array(sizes, np.int64)


def _without_lists(line: bytes, element: _Element) -> bytes:
    words, kept = line.split(), list[bytes]()
    for _, _, length in element.properties:
        kept += [] if length else words[:1]
        words = words[1 + (int(words[0]) if length and words else 0) :]
    return b" ".join(kept)


def _text_fields(
    body: bytes, elements: list[_Element], with_faces: bool
) -> tuple[Fields, Polygons]:
    polygons = _NO_POLYGONS
    stream = io.BytesIO(body.replace(b"\r", b"\n").replace(b",", b"."))
    lines = (line for line in stream if not line.isspace())
    for element in elements:
        element_lines = [
            line for _, line in zip(range(min(element.count, len(body))), lines, strict=False)
        ]
        if len(element_lines) < element.count:
            raise _truncated(element, len(element_lines))
        if with_faces and element.corner_list() >= 0:
            polygons = _text_polygons(element_lines, element)
        if element.name == "vertex":
            layout = [(name, "f8") for name, _ in element.scalars()]
            kinds = dict(element.scalars())
            try:
                if element.has_lists():
                    element_lines = [_without_lists(line, element) for line in element_lines]
                rows: NDArray[Any] = np.loadtxt(
                    element_lines, np.dtype(layout), comments=None, ndmin=1
                )
            except ValueError as error:
                raise ValueError(
                    f"damaged or truncated vertices: {str(error).split(';')[0]}"
                ) from error
    return {name: _as_declared(rows[name], kind) for name, kind in kinds.items()}, polygons


def _as_declared(column: NDArray[Any], kind: str) -> NDArray[Any]:
    """Text may hold more than its declared type: survey coordinates, or fractions as `uchar`."""
    with np.errstate(invalid="ignore"):
        declared = column if kind.startswith("f") else column.astype(kind)
    return declared if (declared == column).all() else column
