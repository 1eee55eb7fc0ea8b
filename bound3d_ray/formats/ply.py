"""PLY clouds and meshes. Only vertices are decoded; faces are checked to be whole."""

import io
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Bytes, Ints, kernel
from bound3d_ray.errors import InputError
from bound3d_ray.scene import UNLABELLED, Cloud, Truth
from bound3d_ray.store.files import read_bytes

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = dict(
    zip(
        "char uchar short ushort int uint float double".split()
        + "int8 uint8 int16 uint16 int32 uint32 float32 float64 int64 uint64".split(),
        "i1 u1 i2 u2 i4 u4 f4 f8".split() * 2 + ["i8", "u8"],
        strict=True,
    )
)
_COLOUR_FIELDS = ("red green blue", "r g b", "diffuse_red diffuse_green diffuse_blue")
_LABEL_FIELDS = ("label", "segment", "class", "semantic", "classification")
_INSTANCE_FIELDS = ("instance", "object")
_LONGEST_HEADER = 1 << 20

Fields = dict[str, NDArray[Any]]


@dataclass
class _Element:
    name: str
    count: int
    # Each property's name and type, and for a list the type of its length.
    properties: list[tuple[str, str, str | None]] = field(default_factory=list)


def read_cloud(path: str) -> Cloud:
    fields = _read_vertices(path)
    if not fields.keys() >= set("xyz"):
        raise InputError(f"{path}: the vertices have no x, y and z")
    precision = np.result_type(np.float32, *(fields[axis].dtype for axis in "xyz"))
    return Cloud(np.stack([fields[axis] for axis in "xyz"], 1, dtype=precision), _colour(fields))


def read_truth(path: str) -> Truth:
    fields = {name.removeprefix("scalar_"): column for name, column in _read_vertices(path).items()}
    segment, instance = (
        next((_indices(fields[name]) for name in names if name in fields), None)
        for names in (_LABEL_FIELDS, _INSTANCE_FIELDS)
    )
    if segment is None:
        raise InputError(f"{path}: no ground truth in it (a `label` field); name some with --truth")
    return Truth(segment, instance)


def encode_cloud(cloud: Cloud) -> bytes:
    kind = "double" if cloud.coord.dtype == np.float64 else "float"
    properties = [(kind, axis) for axis in "xyz"]
    columns = list(cloud.coord.T)
    if cloud.colour is not None:
        properties += [("uchar", channel) for channel in _COLOUR_FIELDS[0].split()]
        columns += list(cloud.colour.T)
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(cloud.coord)}"]
    header += [f"property {kind} {name}" for kind, name in properties] + ["end_header\n"]
    rows = np.rec.fromarrays(columns, [(name, "<" + _TYPES[kind]) for kind, name in properties])
    return "\n".join(header).encode() + rows.tobytes()


def _indices(column: NDArray[Any]) -> Ints:
    return np.where(np.isfinite(column), column, np.int64(UNLABELLED)).astype(np.int64)


def _colour(fields: Fields) -> Bytes | None:
    names = next(
        (group.split() for group in _COLOUR_FIELDS if fields.keys() >= {*group.split()}), None
    )
    if names is None:
        return None
    colour = np.stack([fields[name] for name in names], 1)
    if colour.dtype == np.uint8:
        return colour
    values = np.nan_to_num(colour.astype(np.float32), posinf=0)
    top = values.max()
    scale = 255 if top <= 1 and colour.dtype.kind == "f" else 1 if top <= 255 else 1 / 257
    return np.rint(values * scale).clip(0, 255).astype(np.uint8)


def _read_vertices(path: str) -> Fields:
    data = read_bytes(path)
    try:
        order, elements, start = _parse_header(data)
        rows = (
            _text_rows(data, start, elements)
            if order == "="
            else _binary_rows(data, start, elements, order)
        )
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    return {name: rows[name] for name in rows.dtype.names or ()}


def _parse_header(data: bytes) -> tuple[str, list[_Element], int]:
    """The byte order, the elements, and where their data starts."""
    if not data.removeprefix(b"\xef\xbb\xbf").lower().startswith(b"ply"):
        raise ValueError("not a PLY file" if data else "the file is empty")
    end = re.search(rb"[\r\n]end_header[ \t]*\r?\n", data[:_LONGEST_HEADER])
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
    if vertex is None or not vertex.count or not vertex.properties:
        raise ValueError("the file has no vertices")
    if any(length for _, _, length in vertex.properties):
        raise ValueError("vertices with list properties are not supported")
    return order, [element for element in elements if element.properties], end.end()


def _truncated(element: _Element, whole: int) -> ValueError:
    return ValueError(f"truncated: {whole:,} of {element.count:,} `{element.name}` rows are there")


def _binary_rows(data: bytes, start: int, elements: list[_Element], order: str) -> NDArray[Any]:
    for element in elements:
        if any(length for _, _, length in element.properties):
            sizes = np.array([(int(k[1]), int(n[1]) if n else 0) for _, k, n in element.properties])
            wanted = min(element.count, len(data))
            whole, end = _skip_lists(
                np.frombuffer(data, np.uint8), start, wanted, sizes, order == "<"
            )
        else:
            layout = np.dtype([(name, order + kind) for name, kind, _ in element.properties])
            whole, end = (
                (len(data) - start) // layout.itemsize,
                start + element.count * layout.itemsize,
            )
        if whole < element.count:
            raise _truncated(element, whole)
        if element.name == "vertex":
            rows = np.frombuffer(data, layout, element.count, start)
        start = end
    return rows


@kernel
def _skip_lists(data: Bytes, at: int, count: int, sizes: Ints, little: bool) -> tuple[int, int]:
    """Walks rows of (item size, length size) properties. Returns the whole rows and their end."""
    for done in range(count):
        for p in range(len(sizes)):
            width, items = sizes[p, 1], int(sizes[p, 1] == 0)
            if at + width > len(data):
                return done, at
            for byte in range(width):
                value = int(data[at + (width - 1 - byte if little else byte)])
                items = min(items << 8 | value, len(data))
            at += width + items * sizes[p, 0]
        if at > len(data):
            return done, at
    return count, at


def _text_rows(data: bytes, start: int, elements: list[_Element]) -> NDArray[Any]:
    stream = io.BytesIO(data)
    stream.seek(start)
    lines = (line for line in stream if not line.isspace())
    for element in elements:
        own = [line for _, line in zip(range(min(element.count, len(data))), lines, strict=False)]
        if len(own) < element.count:
            raise _truncated(element, len(own))
        if element.name == "vertex":
            # Text may hold more digits than its declared type, as survey coordinates do.
            layout = [
                (name, "f8" if kind == "f4" else kind) for name, kind, _ in element.properties
            ]
            try:
                rows: NDArray[Any] = np.loadtxt(own, np.dtype(layout), comments=None, ndmin=1)
            except ValueError as error:
                raise ValueError(
                    f"damaged or truncated vertices: {str(error).split(';')[0]}"
                ) from error
    return rows
