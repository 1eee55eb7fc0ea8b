"""Faces with any number of corners, as triangles."""

from typing import Any

import numpy as np

from bound3d_ray.arrays import Floats, Ints

_MOST_CLIPPED = 1000  # corners of a concave face; cutting its ears takes cubic time at worst


def check_corners(corners: Ints, vertices: int) -> None:
    if corners.size and not 0 <= corners.min() <= corners.max() < vertices:
        raise ValueError(f"a face names a vertex that is not among the {vertices:,}")


def triangulate(coord: Floats, corners: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """Each triangle's places among the `corners`, and its face. Faces have `sizes` corners each."""
    check_corners(corners, len(coord))
    if (sizes == 3).all():
        return np.arange(len(corners), dtype=np.int32).reshape(-1, 3), np.arange(len(sizes))
    start, count = np.cumsum(sizes) - sizes, (sizes - 2).clip(0)
    face, first = np.repeat(np.arange(len(sizes)), count), np.cumsum(count) - count
    second = start[face] + np.arange(len(face)) - first[face] + 1
    places = np.column_stack([start[face], second, second + 1])
    a, b, c = (coord[corners[column]] for column in places.T)
    normals = np.cross(b - a, c - a)
    whole: Any = np.column_stack([np.bincount(face, axis, len(sizes)) for axis in normals.T])
    # A fan from one corner folds over where the face is concave, as an L-shaped floor is.
    for folded in np.unique(face[(normals * whole[face]).sum(1) < 0]):
        if sizes[folded] > _MOST_CLIPPED:
            raise ValueError(f"a concave face has over {_MOST_CLIPPED:,} corners; export triangles")
        outline = coord[corners[start[folded] :][: sizes[folded]]]
        places[first[folded] :][: count[folded]] = start[folded] + _clip_ears(
            outline, whole[folded]
        )
    return places, face


def _clip_ears(outline: Floats, normal: Floats) -> Ints:
    left, triangles, tried = list(range(len(outline))), [], 0
    while len(left) >= 3:
        ear = outline[left[:3]]
        inward = np.cross(normal, np.roll(ear, -1, 0) - ear)
        depth = ((outline[left[3:], None] - ear) * inward).sum(2)
        is_corner = (outline[left[3:], None] == ear).all(2).any(1)
        is_ear = (ear[2] - ear[0]) @ inward[0] > 0 and not ((depth >= 0).all(1) & ~is_corner).any()
        if is_ear or tried > len(left):  # an outline that crosses itself has none
            triangles.append(left[:3])
            del left[1]
            tried = 0
        else:
            left.append(left.pop(0))
            tried += 1
    return np.array(triangles)
