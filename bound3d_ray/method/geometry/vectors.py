"""Three-vectors as tuples, which compiled loops keep in registers."""

import numpy as np

from bound3d_ray.arrays import Floats, index, inlined

Vector = tuple[float, float, float]


@inlined
def row(vectors: Floats, i: int) -> Vector:
    i = index(i)
    return vectors[i, 0], vectors[i, 1], vectors[i, 2]


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def offset(vectors: Floats, i: int, j: int) -> Vector:
    """From row `i` to row `j`."""
    return minus(row(vectors, j), row(vectors, i))


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def advance(start: Vector, direction: Vector, length: float) -> Vector:
    return (
        start[0] + length * direction[0],
        start[1] + length * direction[1],
        start[2] + length * direction[2],
    )


@inlined
def unit(a: Vector) -> Vector:
    length = np.sqrt(dot(a, a)) + np.float32(1e-12)
    return a[0] / length, a[1] / length, a[2] / length


def row_dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)


def unit_rows(vectors: Floats) -> Floats:
    return vectors / (np.sqrt(row_dots(vectors, vectors))[:, None] + 1e-12)
