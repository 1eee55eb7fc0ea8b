"""What lies at which height in a scan, if a given direction is up."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bools, Floats, kernel
from bound3d_ray.method.geometry.grid import hash_cells
from bound3d_ray.method.geometry.groups import first_of_each
from bound3d_ray.method.geometry.neighbours import nearest_neighbours
from bound3d_ray.method.geometry.normals import find_normals
from bound3d_ray.method.geometry.vectors import row

_POINTS_PER_CELL = 3  # of those on the faces of the scan's box
_FEWEST_CELLS = 600
_NEIGHBOURS = 10
_PROBES = 200  # points whose planes are tried on all others
_LARGE_PLANE = 0.012  # share of the surface
# Cosines between a normal and a direction.
_LEVEL, _UPRIGHT = 0.95, 0.35
_NARROWING = (0.88, 0.94, 0.97, 0.985)
_TURNS = np.linspace(0, np.pi, 12, endpoint=False)
_UNEVEN_FLOOR = 0.25  # metres


class Surface(NamedTuple):
    """Points spread evenly over a scan, whatever its unit and density."""

    coord: Floats
    normal: Floats
    is_object: Bools  # on no plane as large as a wall


class Levels(NamedTuple):
    """A surface seen with one direction up."""

    height: Floats  # above the floor, or else above the lowest part
    inset: Floats  # from the outline of the floor plan
    is_level: Bools
    is_slanted: Bools  # neither level nor upright
    is_object: Bools
    top: float
    width: float  # of the floor plan, where it is least

    def in_unit(self, metres: float) -> "Levels":
        height = self.height * metres
        if len(floor := height[self.is_level & (height < _UNEVEN_FLOOR)]):
            height -= np.median(floor)
        top, width = self.top * metres, self.width * metres
        return self._replace(height=height, inset=self.inset * metres, top=top, width=width)

    def below(self, height: float) -> "Levels":
        kept = self.height < height
        kinds = self.is_level[kept], self.is_slanted[kept], self.is_object[kept]
        return Levels(self.height[kept], self.inset[kept], *kinds, height, self.width)

    def percent(self, kind: Bools, band: tuple[float, float]) -> float:
        """Of the whole surface, that of one kind between two heights."""
        return 100 * float(np.mean(kind & (self.height > band[0]) & (self.height < band[1])))


def ends(values: Floats, share: float) -> tuple[Floats, Floats]:
    """The least and the greatest of each row, without that share of strays at either end."""
    ordered, strays = np.sort(values), int(share * values.shape[-1])
    return ordered[..., strays], ordered[..., -1 - strays]


def spans(coord: Floats) -> Floats:
    low, high = ends(coord.T, 0.02)
    return high - low


def sample_surface(coord: Floats) -> Surface | None:
    """From finite points in random order. None where they are too few to show planes."""
    if len(coord) < _FEWEST_CELLS:
        return None
    size, count = spans(coord), len(coord) // _POINTS_PER_CELL
    if not (cell := float(np.sqrt(2 * size @ np.roll(size, 1) / count))) > 0:
        return None
    cells = (coord - np.median(coord[:_PROBES], 0)) / cell
    cells = cells[np.linalg.norm(cells, axis=1) < count].astype(np.float32)
    cells = cells[first_of_each(hash_cells(cells, 1.0)[1])]
    if len(cells) < _FEWEST_CELLS:
        return None
    normal = find_normals(cells, nearest_neighbours(cells, _NEIGHBOURS, 3.0, 6.0))[0]
    return Surface(cells * cell, normal, _coplanar_share(cells, normal) < _LARGE_PLANE)


@kernel
def _coplanar_share(cells: Floats, normal: Floats) -> Floats:
    """For each point, how many of the first ones lie in its plane, and it in theirs."""
    share = np.empty(len(cells))
    places, normals = cells[:_PROBES].T.copy(), normal[:_PROBES].T.copy()
    for point in range(len(cells)):
        (x, y, z), (nx, ny, nz), count = row(cells, point), row(normal, point), 0
        for probe in range(_PROBES):
            dx, dy, dz = x - places[0, probe], y - places[1, probe], z - places[2, probe]
            mx, my, mz = normals[0, probe], normals[1, probe], normals[2, probe]
            count += (
                (abs(nx * mx + ny * my + nz * mz) > _LEVEL)
                & (abs(dx * mx + dy * my + dz * mz) < 1)
                & (abs(dx * nx + dy * ny + dz * nz) < 4)
            )
        share[point] = count / _PROBES
    return share


def level_direction(surface: Surface, near: Floats) -> Floats:
    """The commonest normal near a direction, since scans are often tilted."""
    for least in _NARROWING:
        cosine = surface.normal @ near
        near = near + (np.sign(cosine) * (np.abs(cosine) > least)) @ surface.normal
        near /= np.linalg.norm(near)
    return near


def measure_levels(surface: Surface, up: Floats) -> Levels:
    cosine, height = np.abs(surface.normal @ up), surface.coord @ up
    bottom, top = ends(height, 0.01)
    sideways = np.column_stack([np.cos(_TURNS), np.sin(_TURNS)]) @ np.linalg.svd(up[None])[2][1:]
    across = sideways.astype(np.float32) @ surface.coord.T
    near, far = ends(across, 0.01)
    return Levels(
        height - bottom,
        np.minimum(across - near[:, None], far[:, None] - across).min(0),
        cosine > _LEVEL,
        (cosine <= _LEVEL) & (cosine > _UPRIGHT),
        surface.is_object,
        float(top - bottom),
        (far - near).min(),
    )
