"""A mesh in memory, and the points that stand for its faces."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints, kernel
from bound3d_ray.method.geometry.groups import group_members
from bound3d_ray.method.geometry.vectors import dot, offset
from bound3d_ray.scene import Cloud

GREY = 128
NO_FACES = np.empty((0, 3), np.int32)
_MOST_SAMPLES = 50_000_000
# A mesh is coarse if faces with an edge of over so many voxels hold over such a share of its area.
_COARSE = (4, 0.3), (10, 0.01)
_SAMPLES_A_CELL = 2.25
_STRIDES = np.array([0.7548776662466927, 0.5698402909980532])  # spread points evenly in a square
_BLOCK = 1 << 18  # faces or points at once


class Paint(NamedTuple):
    """One material: a texture with its bottom row last, or a single pixel."""

    image: Bytes  # (H, W, 3) RGB
    faces: Ints
    uv: Floats | None  # (faces, 3, 2)


class Mesh(NamedTuple):
    vertices: Cloud
    faces: Ints  # (F, 3)
    paints: Sequence[Paint] = ()
    notes: Sequence[str] = ()


class Samples(NamedTuple):
    face: Ints  # ascending
    weights: Floats  # (S, 3) of the face's corners


def coloured(mesh: Mesh) -> Mesh:
    """Gives the vertices the colours of their paints."""
    if not mesh.paints:
        return mesh
    coord, colour = mesh.vertices
    colour = np.full(coord.shape, GREY, np.uint8) if colour is None else colour.copy()
    for image, faces, uv in mesh.paints:
        colour[mesh.faces[faces]] = image[0, 0] if uv is None else _look_up(image, uv)
    return mesh._replace(vertices=Cloud(coord, colour))


def place_samples(mesh: Mesh, voxel: float) -> Samples:
    """Evenly over the faces, unless the vertices lie close enough for cells of size `voxel`."""
    area, longest = np.zeros((2, len(mesh.faces)))
    _measure(mesh.vertices.coord, mesh.faces, area, longest)
    ends = np.cumsum(area) * (_SAMPLES_A_CELL / voxel**2)
    is_coarse = any(area @ (longest > edge * voxel) > share * area.sum() for edge, share in _COARSE)
    count = int(ends[-1]) if is_coarse else 0
    if count > _MOST_SAMPLES:
        most = _MOST_SAMPLES * voxel**2 / _SAMPLES_A_CELL
        raise ValueError(
            f"its faces cover {area.sum():,.0f} square units, but a mesh may cover {most:,.0f}; "
            "if it is not in metres, scans.units names others, or else split it"
        )
    number = np.arange(count) + 0.5
    place = (number[:, None] * _STRIDES % 1).astype(np.float32)
    place = np.where(place.sum(1, keepdims=True) > 1, 1 - place, place)
    return Samples(np.searchsorted(ends, number), np.column_stack([1 - place.sum(1), place]))


def sampled_cloud(mesh: Mesh, samples: Samples) -> Cloud:
    """The vertices, and then the samples."""
    (coord, colour), (face, weights) = mesh.vertices, samples
    if not len(face):
        return mesh.vertices
    positions = np.vstack([coord, _between(coord, mesh.faces, face, weights).astype(coord.dtype)])
    if colour is None:
        return Cloud(positions)
    tints = np.rint(_between(colour, mesh.faces, face, weights)).astype(np.uint8)
    paint_of, row = np.full((2, len(mesh.faces)), -1, np.int32)
    for number, paint in enumerate(mesh.paints):
        paint_of[paint.faces], row[paint.faces] = number, np.arange(len(paint.faces))
    start, order = group_members(paint_of[face] + 1, len(mesh.paints) + 1)
    for number, (image, _, uv) in enumerate(mesh.paints, 1):
        own = order[start[number] : start[number + 1]]
        if uv is None:
            tints[own] = image[0, 0]
        else:
            tints[own] = _look_up(image, (uv[row[face[own]]] * weights[own, :, None]).sum(1))
    return Cloud(positions, np.vstack([colour, tints]))


def _between(values: Floats | Bytes, faces: Ints, face: Ints, weights: Floats) -> Floats:
    """From the first corner, so that survey coordinates lose nothing to the weights' rounding."""
    found = np.empty((len(face), 3), np.result_type(values, np.float32))
    for at in range(0, len(face), _BLOCK):
        block = slice(at, at + _BLOCK)
        corners = values[faces[face[block]]].astype(found.dtype)
        sides = corners[:, 1:] - corners[:, :1]
        found[block] = corners[:, 0] + (sides * weights[block, 1:, None]).sum(1)
    return found


def _look_up(image: Bytes, uv: Floats) -> Bytes:
    """A texture repeats beyond 0 and 1."""
    uv = np.nan_to_num(uv, posinf=0, neginf=0)
    uv, (height, width) = np.where(uv == 1, uv, uv % 1), image.shape[:2]
    column = np.minimum(uv[..., 0] * width, width - 1).astype(np.int32)
    return image[np.minimum((1 - uv[..., 1]) * height, height - 1).astype(np.int32), column]


@kernel
def _measure(coord: Floats, faces: Ints, area: Floats, longest: Floats) -> None:
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        first, second, third = offset(coord, a, b), offset(coord, a, c), offset(coord, b, c)
        squares = np.float64(dot(first, first)), np.float64(dot(second, second))
        doubled = squares[0] * squares[1] - np.float64(dot(first, second)) ** 2
        if 0 < doubled < np.inf:
            area[face] = np.sqrt(doubled) / 2
            longest[face] = np.sqrt(max(squares[0], squares[1], dot(third, third)))
