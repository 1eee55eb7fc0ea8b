"""What stands above and below each patch, and how far inside the room it lies."""

import numpy as np

from bound3d_ray.arrays import Bools, Floats, Ints, index, kernel
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.grid import Grid, build_grid, hash_cells, points_around

# All in metres.
_COLUMN_WIDTHS = (0.15, 0.5)
_LAYER, _LAYERS = 0.1, 48
_STOREY = 2.0  # floors this far apart share no column
_OUTLINE_CELL = 2.0


def floor_plan(coord: Floats, floor: Floats, boundaries: Boundaries) -> tuple[Floats, Floats]:
    """Nodes (M, 3) turned to the walls' main direction, with a storey for z; and the normals."""
    facing = boundaries.normal[:, 0] + 1j * boundaries.normal[:, 1].astype(np.float64)
    turn = np.exp(-0.25j * np.angle((facing**4 * boundaries.area * boundaries.structure).sum()))
    place, facing = (coord[:, 0] + 1j * coord[:, 1]) * np.complex64(turn), facing * turn
    storey = np.rint((floor - floor.min()) / _STOREY) * np.float32(4 * _OUTLINE_CELL)
    normal = np.column_stack([facing.real, facing.imag]).astype(np.float32)
    return np.column_stack([place.real, place.imag, storey]), normal


def column_features(plan: Floats, height: Floats, patch_of: Ints, patches: int) -> Floats:
    """(P, 10) metres: in a narrow and a wide column, the means of what `_column_means` measures."""
    layer = (height / np.float32(_LAYER) + 0.5).clip(0, _LAYERS - 1).astype(np.int32)
    parts = []
    for width in _COLUMN_WIDTHS:
        columns, column_of = hash_cells(plan, width)
        parts.append(_column_means(column_of, len(columns.keys), layer, patch_of, patches))
    return np.hstack(parts) * np.float32(_LAYER)


@kernel
def _column_means(
    column_of: Ints, columns: int, layer: Ints, patch_of: Ints, patches: int
) -> Floats:
    """In layers: how much is filled below and above, the gaps to the next of each, and the top."""
    filled = np.zeros((columns, _LAYERS), np.uint8)
    for node in range(len(layer)):
        filled[index(column_of[node]), index(layer[node])] = 1
    measures = np.zeros((columns, _LAYERS, 5), np.uint8)
    for column in range(columns):
        below = above = last_below = top = 0
        last_above = _LAYERS
        for up in range(2, _LAYERS):  # the adjoining layer may hold the node's own surface
            down = _LAYERS - 1 - up
            if filled[column, up - 2]:
                below, last_below = below + 1, up - 2
            if filled[column, down + 2]:
                above, last_above, top = above + 1, down + 2, max(top, down + 2)
            measures[column, up, 0], measures[column, up, 1] = below, up - last_below
            measures[column, down, 2], measures[column, down, 3] = above, last_above - down
            measures[column, down, 4] = max(top - down, 0)
    total, count = np.zeros((patches, 5), np.int64), np.zeros((patches, 1), np.int64)
    for node in range(len(layer)):
        patch = index(patch_of[node])
        count[patch, 0] += 1
        for measure in range(5):
            total[patch, measure] += measures[index(column_of[node]), index(layer[node]), measure]
    return (total / count).astype(np.float32)


def outline_distances(centre: Floats, normal: Floats, area: Floats) -> Floats:
    """(P, 2) metres from the patches on the floor plan to where the scan ends nearby.

    The first is in any direction, and the second behind the patch.
    """
    return _outline_distances(centre, normal, area > 0.02, build_grid(centre, _OUTLINE_CELL))


@kernel
def _outline_distances(centre: Floats, normal: Floats, counts: Bools, grid: Grid) -> Floats:
    distances, around = np.empty((len(centre), 2), np.float32), np.empty(len(centre), np.int32)
    for cell in range(len(grid.keys)):
        west = south = np.inf
        east = north = -np.inf
        for j in around[: points_around(grid, grid.keys[cell], around)]:
            if counts[j]:
                west, east = min(west, centre[j, 0]), max(east, centre[j, 0])
                south, north = min(south, centre[j, 1]), max(north, centre[j, 1])
        for i in grid.order[grid.start[cell] : grid.start[cell + 1]]:
            x, y = centre[i, 0], centre[i, 1]
            behind_x = x - west if normal[i, 0] > 0 else east - x
            behind_y = y - south if normal[i, 1] > 0 else north - y
            behind = behind_x if abs(normal[i, 0]) > abs(normal[i, 1]) else behind_y
            distances[i, 0] = min(max(min(x - west, east - x, y - south, north - y), 0), grid.size)
            distances[i, 1] = min(max(behind, 0), grid.size)
    return distances
