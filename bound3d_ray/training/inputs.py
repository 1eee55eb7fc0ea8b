"""What the network sees of a cloud."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Bytes, Floats, Ints
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.class_model import MODEL_VERSION
from bound3d_ray.method.collection.features import (
    PatchDescription,
    describe_patches,
    without_colour,
)
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.geometry.grid import sorted_cells
from bound3d_ray.method.geometry.groups import group_means

POOLED_CHANNELS = 4  # that `pool_points` adds
POINT_CHANNELS = (
    *("lightness", "green to red", "blue to yellow", "normal x", "normal y", "normal z"),
    *("level", "structure", "offset x", "offset y", "offset z", "constant"),
)
REGION_CHANNELS = "height", f"region features {MODEL_VERSION}"
_MID_GREY = np.array([0.55, 0, 0], np.float32)  # CIELAB / 100
_COLOUR_GAIN = np.array([4, 10, 10], np.float32)
_FARTHEST_CELL = 60_000  # stray points beyond it are drawn in, to fit the network's keys


class Regions(NamedTuple):
    """What the class model knows of thinned points."""

    patch: Ints  # (M,)
    smooth_surface: Ints  # (M,)
    height: Floats  # (M,) above the local floor
    features: Bytes  # (P, FEATURES)

    def take(self, rows: Ints) -> "Regions":
        patches, patch = np.unique(self.patch[rows], return_inverse=True)
        return Regions._make([patch, *(c[rows] for c in self[1:-1]), self.features[patches]])


class Surface(NamedTuple):
    """Thinned points."""

    coord: Floats  # (M, 3) metres
    colour: Floats  # (M, 3) CIELAB around mid-grey, at about unit spread; 0 without colour
    normal: Floats  # (M, 3) of the point's patch, facing open space
    structure: Floats  # (M,) how far the point's surface is a large plane, 0 to 1
    on_boundary: Bools  # (M,)
    regions: Regions | None = None  # the rounds that 0.3.1 stored have none

    def take(self, rows: Ints) -> "Surface":
        columns = (column.take(rows, 0) for column in self[:-1])
        return Surface._make([*columns, self.regions and self.regions.take(rows)])

    def without_colour(self) -> "Surface":
        regions = self.regions
        grey = regions and regions._replace(features=without_colour(regions.features))
        return self._replace(colour=np.zeros_like(self.colour), regions=grey)


class Sample(NamedTuple):
    """A scene to learn from, as one round left it."""

    surface: Surface
    label: Ints  # indices into the run's classes, or UNLABELLED
    confidence: Floats
    origin: Ints  # Origin
    round: Ints
    boundary_distance: Floats


class VoxelRegions(NamedTuple):
    features: Bytes  # (P, FEATURES)
    height: Floats  # (V,)
    of_voxel: Ints  # (V,) the patch of one of its points
    of_point: Ints  # (M,)


class Voxels(NamedTuple):
    feat: Floats  # (V, POINT_CHANNELS)
    cells: Ints  # (V, 4) scene, x, y, z
    coord: Floats  # (V, 3) the mean of its points, in cells
    on_boundary: Bools  # (V,) whether one of them is
    of_point: Ints  # (M,)
    regions: VoxelRegions | None = None

    def asked_at(self, points: Ints) -> "Voxels":
        regions = self.regions and self.regions._replace(of_point=self.regions.of_point[points])
        return self._replace(of_point=self.of_point[points], regions=regions)


def describe(
    graph: Graph, boundaries: Boundaries, with_colour: bool, patches: PatchDescription | None = None
) -> Surface:
    patch, patches = boundaries.patch_of, patches or describe_patches(graph, boundaries)
    height = graph.coord[:, 2] + (patches.height - boundaries.centre[:, 2])[patch]
    surface = Surface(
        graph.coord,
        (graph.colour - _MID_GREY) * _COLOUR_GAIN,
        boundaries.normal[patch],
        boundaries.structure[patch],
        boundaries.on_boundary,
        Regions(patch, boundaries.surface_of[patch], height, patches.features),
    )
    return surface if with_colour else surface.without_colour()


def turned(surface: Surface, matrix: Floats, shift: Floats) -> Surface:
    """Under a linear map near a rotation, about the surface's middle."""
    matrix, middle = matrix.astype(np.float32), np.median(surface.coord[::16], 0)
    coord = (surface.coord - (middle - shift).astype(np.float32)) @ matrix.T
    return surface._replace(coord=coord, normal=surface.normal @ matrix.T)


def voxelise(surface: Surface, size: float) -> Voxels:
    columns = surface.colour, surface.normal, np.abs(surface.normal[:, 2]), surface.structure
    voxels = pool_points(surface.coord, size, columns, surface.on_boundary)
    if not surface.regions:
        return voxels
    (patch, _, height, features), point = surface.regions, np.empty(len(voxels.cells), np.int64)
    point[voxels.of_point] = np.arange(len(patch))
    return voxels._replace(regions=VoxelRegions(features, height[point], patch[point], patch))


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
    sizes = [len(part.cells) for part in parts]
    feat, cells, coord, marked = (np.concatenate([part[n] for part in parts]) for n in range(4))
    cells[:, 0] = np.repeat(np.arange(len(parts)), sizes)
    whole = Voxels(feat, cells, coord, marked, _joined([part.of_point for part in parts], sizes))
    if not (regions := [part.regions for part in parts if part.regions]):
        return whole
    features, height, *patches = zip(*regions, strict=True)
    patch = (_joined(numbers, [*map(len, features)]) for numbers in patches)
    joined = VoxelRegions(np.concatenate(features), np.concatenate(height), *patch)
    return whole._replace(regions=joined)


def _joined(numbers: Sequence[Ints], counts: Sequence[int]) -> Ints:
    """Each part's numbers go on from those of the parts before it."""
    starts = np.cumsum([0, *counts[:-1]])
    return np.concatenate([part + start for part, start in zip(numbers, starts, strict=True)])
