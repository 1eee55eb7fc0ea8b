"""Leica's PTX: scans as grids of text rows, each with its pose. They are put in one frame."""

import re

import numpy as np

from bound3d_ray.arrays import Bytes, Floats
from bound3d_ray.formats.colours import RGB
from bound3d_ray.formats.fields import Fields
from bound3d_ray.formats.parsing import check_points, parsing, read_checked
from bound3d_ray.formats.text_rows import parse_rows, plain_text
from bound3d_ray.formats.xyz import check_rows
from bound3d_ray.store.files import Entry

_HEADER_LINES = 10  # columns, rows, the scanner's position and axes, and a matrix for row vectors
_UNCOLOURED = 128  # for a scan without colour among others that have it


def read_fields(file: Entry) -> Fields:
    text = plain_text(read_checked(file.path, lambda head: check_rows(head, file.size)))
    text = b"\n" + re.sub(rb"\n[ \t]*(?=\n)", b"", text).strip() + b"\n"
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    line, coords, colours = 0, list[Floats](), dict[int, Bytes]()  # by scan
    while line < len(ends) - 1:
        with parsing(f"{file.path}, scan {len(coords) + 1}"):
            head = text[ends[line] : ends[min(line + _HEADER_LINES, len(ends) - 1)]].split()
            if len(head) != 30 or not (head[0] + head[1]).isdigit():
                raise ValueError("not the ten header lines of a PTX scan")
            check_points(count := int(head[0]) * int(head[1]))
            first, line = line + _HEADER_LINES, line + _HEADER_LINES + count
            if line >= len(ends):
                raise ValueError(
                    f"truncated: {len(ends) - 1 - first:,} of {count:,} points are there"
                )
            pose = np.array([float(word.replace(b",", b".")) for word in head[-16:]]).reshape(4, 4)
            columns = parse_rows(text[ends[first] + 1 : ends[line]]).T
            returned = columns[:3].any(0)  # a beam without a return lies at 0,0,0
            if len(columns) >= 7:
                rgb = columns[4:7].clip(0, 255).astype(np.uint8)
                colours[len(coords)] = rgb.compress(returned, 1)
            coords.append(pose[:3, :3].T @ columns[:3].compress(returned, 1) + pose[3, :3, None])
    fields = dict(zip("xyz", np.hstack(coords), strict=True))
    if colours:
        of_scans = [
            colours[scan] if scan in colours else np.full(coord.shape, _UNCOLOURED, np.uint8)
            for scan, coord in enumerate(coords)
        ]
        fields |= zip(RGB, np.hstack(of_scans), strict=True)
    return fields
