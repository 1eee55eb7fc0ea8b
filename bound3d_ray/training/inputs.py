"""What the network sees of a cloud."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.geometry.grid import sorted_cells
from bound3d_ray.method.geometry.groups import group_means

POOLED_CHANNELS = 4  # that `pool_points` adds
CHANNELS = 8 + POOLED_CHANNELS
_MID_GREY = np.array([0.55, 0, 0], np.float32)  # CIELAB / 100
_COLOUR_GAIN = np.array([4, 10, 10], np.float32)
_FARTHEST_CELL = 60_000  # stray points beyond it are drawn in, to fit the network's keys


class Surface(NamedTuple):
    """Thinned points."""

    coord: Floats  # (M, 3) metres
    colour: Floats  # (M, 3) CIELAB around mid-grey, at about unit spread; 0 without colour
    normal: Floats  # (M, 3) of the point's patch, facing open space
    structure: Floats  # (M,) how far the point's surface is a large plane, 0 to 1
    on_boundary: Bools  # (M,)

    def take(self, rows: Ints) -> "Surface":
        return Surface._make(column.take(rows, 0) for column in self)


class Sample(NamedTuple):
    """A scene to learn from, as one round left it."""

    surface: Surface
    label: Ints  # indices into the run's classes, or UNLABELLED
    confidence: Floats
    origin: Ints  # Origin
    round: Ints
    boundary_distance: Floats


class Voxels(NamedTuple):
    feat: Floats  # (V, CHANNELS)
    cells: Ints  # (V, 4) scene, x, y, z
    coord: Floats  # (V, 3) the mean of its points, in cells
    on_boundary: Bools  # (V,) whether one of them is
    of_point: Ints  # (M,)


def describe(graph: Graph, boundaries: Boundaries, with_colour: bool) -> Surface:
    colour = (graph.colour - _MID_GREY) * _COLOUR_GAIN * with_colour
    patch = boundaries.patch_of
    normal, structure = boundaries.normal[patch], boundaries.structure[patch]
    return Surface(graph.coord, colour, normal, structure, boundaries.on_boundary)


def turned(surface: Surface, matrix: Floats, shift: Floats) -> Surface:
    """Under a linear map near a rotation, about the surface's middle."""
    matrix, middle = matrix.astype(np.float32), np.median(surface.coord[::16], 0)
    coord = (surface.coord - (middle - shift).astype(np.float32)) @ matrix.T
    return surface._replace(coord=coord, normal=surface.normal @ matrix.T)


def voxelise(surface: Surface, size: float) -> Voxels:
    """No channel holds the height, so a scan may have several storeys."""
    columns = surface.colour, surface.normal, np.abs(surface.normal[:, 2]), surface.structure
    return pool_points(surface.coord, size, columns, surface.on_boundary)


def pool_points(
    coord: Floats, size: float, columns: Sequence[Floats], on_boundary: Bools
) -> Voxels:
    """The channels are the means of `columns`, the offset within the voxel, and a constant."""
    scaled = (coord / np.float32(size)).clip(-_FARTHEST_CELL, _FARTHEST_CELL)
    keys, voxel = sorted_cells(scaled, 1.0)
    corner, ones = np.floor(scaled), np.ones(len(voxel), np.float32)
    cells = np.zeros((len(keys), 4), np.int32)
    cells[voxel, 1:] = corner
    values = np.column_stack([*columns, scaled - corner - 0.5, ones]).astype(np.float32, copy=False)
    feat = group_means(values, ones, voxel, len(keys))[0]
    marked = np.zeros(len(keys), np.bool_)
    marked[voxel[on_boundary]] = True
    return Voxels(
        feat, cells, cells[:, 1:].astype(np.float32) + 0.5 + feat[:, -4:-1], marked, voxel
    )


def stack(parts: Sequence[Voxels]) -> Voxels:
    """One batch, in which each part is a scene of its own."""
    first = np.cumsum([0, *(len(part.cells) for part in parts)])
    whole = Voxels(*map(np.concatenate, zip(*parts, strict=True)))
    whole.cells[:, 0] = np.repeat(np.arange(len(parts)), np.diff(first))
    of_point = [part.of_point + start for part, start in zip(parts, first, strict=False)]
    return whole._replace(of_point=np.concatenate(of_point))
