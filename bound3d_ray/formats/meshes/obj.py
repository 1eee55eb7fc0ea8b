"""Wavefront OBJ. trimesh reads its materials, but would reorder and repeat its vertices."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints, inlined, kernel
from bound3d_ray.errors import InputError
from bound3d_ray.formats.colours import colour_bytes
from bound3d_ray.formats.meshes.assets import Assets
from bound3d_ray.formats.meshes.mesh import Mesh, Paint, coloured
from bound3d_ray.formats.meshes.polygons import triangulate
from bound3d_ray.formats.parsing import parsing, read_checked
from bound3d_ray.formats.text_rows import plain_text
from bound3d_ray.formats.xyz import check_rows
from bound3d_ray.scene import Cloud
from bound3d_ray.store.files import Entry

_SPACE, _NEWLINE, _SLASH, _MINUS, _ZERO, _HASH, _V, _T, _F = b" \n/-0#vtf"
_OTHER, _VERTEX, _TEXEL, _FACE = range(4)


def read_mesh(file: Entry) -> Mesh:
    data = read_checked(file.path, lambda head: check_rows(head, file.size))
    text = b"\n" + plain_text(data).replace(b"\\\n", b" ").replace(b"\t", b" ") + b"\n\n\n"
    characters, assets = np.frombuffer(text, np.uint8), Assets(file.path)
    with parsing(file.path):
        starts, kinds = _lines(characters)
        rows = _numbers(characters, starts[kinds == _VERTEX], (6, 3), "vertex")
        if not len(rows):
            raise ValueError("the file has no vertices")
        colour = colour_bytes(list(rows[:, 3:].T)) if rows.shape[1] == 6 else None
        coord, face_lines = rows[:, :3].copy(), np.flatnonzero(kinds == _FACE)
        before = np.column_stack([np.cumsum(kinds == k)[face_lines] for k in (_VERTEX, _TEXEL)])
        corners, sizes, damaged = _corners(characters, starts[face_lines], before)
        if damaged >= 0:
            raise ValueError(f"line {face_lines[damaged] + 1} is not a face")
        places, face = triangulate(coord, corners[:, 0], sizes)
        texels = _numbers(characters, starts[kinds == _TEXEL], (2,), "texture coordinate")
        used = _faces_by_material(text, starts[face_lines][face])
        paints = [*_paints(text, assets, used, texels.astype(np.float32), corners[places, 1])]
    return coloured(Mesh(Cloud(coord, colour), corners[places, 0], paints, assets.notes))


def _numbers(characters: Bytes, starts: Ints, widths: tuple[int, ...], kind: str) -> Floats:
    """The first so many numbers of those lines: the first of the `widths` that all of them have."""
    if not len(starts):
        return np.empty((0, widths[-1]))
    rows = _joined(characters, starts).tobytes().replace(b",", b".")
    for width in widths:
        try:
            return np.loadtxt(io.BytesIO(rows), usecols=range(1, width + 1), ndmin=2)
        except ValueError as error:
            cause = str(error).split(";")[0]
    raise ValueError(f"a damaged or truncated {kind}: {cause}")


def _faces_by_material(text: bytes, face_starts: Ints) -> dict[str, Ints]:
    uses = list(re.finditer(rb"\n *usemtl +([^\n]*)", text))
    runs = np.split(
        np.arange(len(face_starts)), np.searchsorted(face_starts, [u.end() for u in uses])
    )
    found: dict[str, list[Ints]] = {}
    for use, run in zip(uses, runs[1:], strict=True):
        found.setdefault(" ".join(use[1].decode(errors="replace").split()), []).append(run)
    return {name: np.concatenate(parts) for name, parts in found.items()}


def _paints(
    text: bytes, assets: Assets, used: dict[str, Ints], texels: Floats, texel: Ints
) -> Iterator[Paint]:
    materials: dict[str, Any] = {}
    for name in re.findall(rb"\n *mtllib +([^\n]*)", text):
        from trimesh.exchange.obj import parse_mtl

        with suppress(InputError):  # which has left a note
            library = assets.get(name.decode(errors="replace")).decode(errors="replace")
            materials |= parse_mtl(library, assets)  # type: ignore[no-untyped-call]
    for name in sorted(used.keys() & materials.keys()):
        faces, material = used[name], materials[name]
        is_mapped = ((texel[faces] >= 0) & (texel[faces] < len(texels))).all(1)
        image = assets.pixels(material["image"]) if "image" in material else None
        if image is not None and is_mapped.any():
            yield Paint(image, faces[is_mapped], texels[texel[faces[is_mapped]]])
        elif "diffuse" in material:
            flat = 255 * np.resize(material["diffuse"], (1, 1, 3)).clip(0, 1)
            yield Paint(np.rint(flat).astype(np.uint8), faces, None)


@kernel
def _lines(text: Bytes) -> tuple[Ints, Bytes]:
    """Where each line's first word starts, and what that is."""
    starts = np.flatnonzero(text[:-3] == _NEWLINE) + 1
    kinds = np.full(len(starts), _OTHER, np.uint8)
    for line in range(len(starts)):
        at = starts[line] = _after_spaces(text, starts[line])
        if text[at + 1] == _SPACE:
            kinds[line] = _VERTEX * (text[at] == _V) + _FACE * (text[at] == _F)
        elif text[at] == _V and text[at + 1] == _T and text[at + 2] == _SPACE:
            kinds[line] = _TEXEL
    return starts, kinds


@kernel
def _joined(text: Bytes, starts: Ints) -> Bytes:
    joined, size = np.empty(len(text), np.uint8), 0
    for at in starts:
        while text[at] != _NEWLINE:
            joined[size], size, at = text[at], size + 1, at + 1
        joined[size], size = _NEWLINE, size + 1
    return joined[:size]


@kernel
def _corners(text: Bytes, starts: Ints, before: Ints) -> tuple[Ints, Ints, int]:
    """Each corner's vertex and texel from 0, each face's size, and the first damaged face or -1.

    Negative numbers count back from those that came `before` the face.
    """
    corners, sizes = (
        np.full((3 * len(starts) + 1, 2), -1, np.int32),
        np.zeros(len(starts), np.int64),
    )
    count = 0
    for face in range(len(starts)):
        at = _after_spaces(text, starts[face] + 1)
        while text[at] != _NEWLINE and text[at] != _HASH:
            if count == len(corners):
                corners = np.vstack((corners, np.full_like(corners, -1)))
            for part in range(3):
                is_negative, value = text[at] == _MINUS, 0
                at += is_negative
                while _ZERO <= text[at] <= _ZERO + 9:
                    value, at = min(10 * value + text[at] - _ZERO, 1 << 30), at + 1
                if part == 0 and value == 0:
                    return corners, sizes, face
                if part < 2:
                    corners[count, part] = before[face, part] - value if is_negative else value - 1
                if text[at] != _SLASH:
                    break
                at += 1
            count, sizes[face], at = count + 1, sizes[face] + 1, _after_spaces(text, at)
        if sizes[face] < 3:
            return corners, sizes, face
    return corners[:count], sizes, -1


@inlined
def _after_spaces(text: Bytes, at: int) -> int:
    while text[at] == _SPACE:
        at += 1
    return at
