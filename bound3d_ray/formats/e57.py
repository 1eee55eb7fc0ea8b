"""E57, through pye57. Its scans are put in the file's frame, one after another."""

import re
import struct
from typing import Any

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.formats.colours import RGB, colour_bytes
from bound3d_ray.formats.fields import Fields
from bound3d_ray.formats.parsing import check_points, parsing
from bound3d_ray.store.files import Entry, local_copy, read_range

_HEADER = struct.Struct("<8s8x3Q8x")  # signature; file length, and the XML's offset and length
_PAGE, _CHECKSUM = 1024, 4  # bytes
_LONGEST_XML = 1 << 26
_CHUNK_POINTS = 1_000_000
_CARTESIAN = ["cartesianX", "cartesianY", "cartesianZ"]
_SPHERICAL = ["sphericalRange", "sphericalAzimuth", "sphericalElevation"]
_COLOUR = ["colorRed", "colorGreen", "colorBlue"]
_UNCOLOURED = 128  # for a scan without colour among others that have it
_INVALID = ["cartesianInvalidState", "sphericalInvalidState"]


def read_fields(file: Entry) -> Fields:
    import pye57

    with parsing(file.path):
        _check_header(file)
    with local_copy(file.path) as local, parsing(file.path):
        try:
            with pye57.E57(local) as image:
                scans = [image.get_header(number) for number in range(image.scan_count)]
                parts = [part for scan in scans for part in _read_scan(image, scan)]
        except pye57.libe57.E57Exception as error:
            raise ValueError(f"damaged: {str(error).strip().splitlines()[0]}") from error
        if not parts:
            raise ValueError("the file has no points")
    if any("red" in part for part in parts):
        for part in parts:
            grey = np.full(len(part["x"]), _UNCOLOURED, np.uint8)
            part |= {channel: grey for channel in RGB if channel not in part}
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def _check_header(file: Entry) -> None:
    """The counts are in XML near the end, which can be fetched without the points."""
    signature, length, xml_start, xml_length = _HEADER.unpack(
        read_range(file.path, 0, _HEADER.size)
    )
    if signature != b"ASTM-E57":
        raise ValueError("not an E57 file")
    if length > file.size or xml_start >= file.size:
        raise ValueError(f"truncated: {file.size:,} of {max(length, xml_start):,} bytes are there")
    span = min(xml_length, _LONGEST_XML) * _PAGE // (_PAGE - _CHECKSUM) + 2 * _PAGE
    pages = read_range(file.path, xml_start - xml_start % _PAGE, span)
    xml = b"".join(pages[at : at + _PAGE - _CHECKSUM] for at in range(0, len(pages), _PAGE))
    check_points(sum(map(int, re.findall(rb'<points\b[^>]*\brecordCount="(\d+)"', xml))))


def _read_scan(image: Any, scan: Any) -> list[Fields]:
    from pye57 import libe57
    from pye57.utils import convert_spherical_to_cartesian

    place = _CARTESIAN if _CARTESIAN[0] in scan.point_fields else _SPHERICAL
    coloured = set(scan.point_fields) >= {*_COLOUR}
    flags = [name for name in _INVALID if name in scan.point_fields][:1]
    names, size = place + _COLOUR * coloured + flags, min(scan.point_count, _CHUNK_POINTS)
    if not size:
        return []
    # pye57's own buffers hold colour as bytes, and are as large as the header asks.
    chunk, buffers = np.empty((len(names), size)), libe57.VectorSourceDestBuffer()
    for name, column in zip(names, chunk, strict=True):
        buffers.append(libe57.SourceDestBuffer(image.image_file, name, column, size, True, True))
    reader, parts, seen = scan.points.reader(buffers), [], 0
    try:
        while count := reader.read():
            rows, seen = chunk[:, :count].T, seen + count
            rows = rows[rows[:, -1] == 0] if flags else rows
            local = rows[:, :3] if place is _CARTESIAN else convert_spherical_to_cartesian(rows)
            parts.append(dict(zip("xyz", _posed(local, scan).T, strict=True)))
            if coloured:
                parts[-1] |= zip(RGB, colour_bytes(list(rows[:, 3:6].T)).T, strict=True)
    finally:
        reader.close()
    if seen < scan.point_count:
        raise ValueError(f"truncated: {seen:,} of a scan's {scan.point_count:,} points are there")
    return parts


def _posed(local: Floats, scan: Any) -> Floats:
    from scipy.spatial.transform import Rotation

    def values(part: str, names: str, default: list[float]) -> list[float]:
        """By name, since writers order them differently."""
        known = scan.node.isDefined("pose") and scan.node["pose"].isDefined(part)
        return [scan.node["pose"][part][name].value() for name in names] if known else default

    rotation = Rotation.from_quat(values("rotation", "xyzw", [0, 0, 0, 1]))
    posed: Floats = local @ rotation.as_matrix().T + values("translation", "xyz", [0, 0, 0])
    posed[~local.any(1)] = 0  # beams without a return, which must not gather at the scanner
    return posed
