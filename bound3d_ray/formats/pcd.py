"""PCL's PCD: text, binary or compressed.

Open3D's reader is not used: it crashes on padding fields, and makes up the rows of a cut file.
"""

import re
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Bytes, kernel
from bound3d_ray.formats.colours import PACKED, RGB, unpacked
from bound3d_ray.formats.fields import Fields
from bound3d_ray.formats.parsing import check_points, parsing, read_checked
from bound3d_ray.formats.text_rows import parse_rows
from bound3d_ray.store.files import Entry

_LONGEST_HEADER = 1 << 16
_DATA_LINE = rb"(?i)(?<![^\r\n])DATA +(ascii|binary|binary_compressed) *(\r?\n|\r)"
_LZF_MOST_GROWTH = 88  # three bytes stand for 264 at most


class _Header(NamedTuple):
    fields: list[tuple[str, np.dtype[Any], int]]  # name, type, values a point
    points: int
    encoding: str
    end: int


def read_fields(file: Entry) -> Fields:
    data = read_checked(file.path, _parse_header)
    with parsing(file.path):
        header = _parse_header(data)
        columns = (_text_columns if header.encoding == "ascii" else _binary_columns)(data, header)
        fields = {
            name: column[:, 0] for (name, *_), column in zip(header.fields, columns, strict=True)
        }
        for name, kind, _ in header.fields:
            if name in PACKED:
                is_float = kind.kind == "f" and header.encoding == "ascii"
                has_exponents = is_float and b"e+" in data[header.end : _LONGEST_HEADER].lower()
                fields |= zip(RGB, unpacked(fields.pop(name), has_exponents).T, strict=True)
    return fields


def _parse_header(data: bytes) -> _Header:
    end = re.search(_DATA_LINE, data[:_LONGEST_HEADER])
    if not end:
        raise ValueError("not a PCD file, or truncated: the header has no DATA line")
    lines = map(str.split, data[: end.start()].decode("latin-1").lower().splitlines())
    words = {line[0].upper(): line[1:] for line in lines if line}
    names, kinds, sizes = words["FIELDS"], words["TYPE"], words["SIZE"]
    counts = [int(count) for count in words.get("COUNT", ["1"] * len(names))]
    types = [kind + size for kind, size in zip(kinds, sizes, strict=False)]
    known = all(re.fullmatch("[iu][1248]|f[48]", code) for code in types)
    if not known or not len(names) == len(types) == len(counts) or min(counts) < 1:
        raise ValueError("the header's FIELDS, SIZE, TYPE and COUNT do not fit together")
    points = int(words["POINTS"][0] if "POINTS" in words else words["WIDTH"][0])
    points *= 1 if "POINTS" in words else int(words["HEIGHT"][0])
    check_points(points)
    if points < 1:
        raise ValueError("the file has no points")
    fields = list(zip(names, (np.dtype(f"<{code}") for code in types), counts, strict=True))
    return _Header(fields, points, end[1].decode().lower(), end.end())


def _check_whole(whole: int, header: _Header) -> None:
    if whole < header.points:
        raise ValueError(f"truncated: {whole:,} of {header.points:,} points are there")


def _text_columns(data: bytes, header: _Header) -> list[NDArray[Any]]:
    blanked = b"\n" * len(data[: header.end].splitlines())  # so that lines keep their numbers
    rows = parse_rows(blanked + data[header.end :])
    ends = np.cumsum([count for *_, count in header.fields])
    _check_whole(len(rows), header)
    if rows.shape[1] != ends[-1]:
        raise ValueError(f"rows of {rows.shape[1]} values, where the header names {ends[-1]}")
    return np.split(rows[: header.points], ends[:-1], 1)


def _binary_columns(data: bytes, header: _Header) -> list[NDArray[Any]]:
    body = np.frombuffer(data, np.uint8, offset=header.end)
    widths = [kind.itemsize * count for _, kind, count in header.fields]
    if header.encoding == "binary":
        _check_whole(len(body) // sum(widths), header)
        rows = body[: header.points * sum(widths)].reshape(header.points, -1)
        parts = np.split(rows, np.cumsum(widths)[:-1], 1)
    else:
        stored, size = struct.unpack_from("<II", data, header.end)
        if stored > len(body) - 8 or size > _LZF_MOST_GROWTH * stored:
            raise ValueError(
                f"truncated: {len(body) - 8:,} bytes cannot hold the {size:,} promised"
            )
        plain = np.empty(size, np.uint8)
        _check_whole(_expand_lzf(body[8 : 8 + stored], plain) // sum(widths), header)
        parts = np.split(plain, header.points * np.cumsum(widths))[:-1]  # field after field
    return [
        part.reshape(header.points, -1).view(kind)
        for part, (_, kind, _) in zip(parts, header.fields, strict=True)
    ]


@kernel
def _expand_lzf(packed: Bytes, plain: Bytes) -> int:
    """Returns how many bytes it filled, before the end or the first damage."""
    at = filled = 0
    while at < len(packed):
        code = int(packed[at])
        operands = code + 1 if code < 32 else 1 + int(code >> 5 == 7)
        at += 1 + operands
        if at > len(packed):
            break
        if code < 32:
            if filled + operands > len(plain):
                break
            for literal in range(at - operands, at):
                plain[filled] = packed[literal]
                filled += 1
            continue
        length = (code >> 5) + 2 + (int(packed[at - 2]) if operands == 2 else 0)
        back = ((code & 31) << 8) + int(packed[at - 1]) + 1
        if back > filled or filled + length > len(plain):
            break
        for _ in range(length):
            plain[filled] = plain[filled - back]
            filled += 1
    return filled
