"""Puts clicks on a scan's points, and says which it had to leave out."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_table import Click
from bound3d_ray.method.backends.cpu.dijkstra import MOST_CLASSES
from bound3d_ray.method.geometry.neighbours import nearest_within
from bound3d_ray.method.geometry.nodes import Nodes, to_local
from bound3d_ray.scene import View


class PlacedClicks(NamedTuple):
    points: Ints  # rows of the scan, ascending
    labels: Ints  # indices into `classes`
    classes: list[str]  # those clicked here, sorted, so that no other scene affects this one


class UnusableClickError(ValueError):
    """Why one click is left out."""


def lift_pixel(view: View, u: float, v: float) -> Floats:
    """Where a pixel of the colour image lies in the world."""
    height, width = view.colour.shape[:2]
    if not (-0.5 <= u < width and -0.5 <= v < height):
        raise UnusableClickError(f"the pixel is outside the {width} x {height} image")
    (x, y, _), camera = view.colour_camera.lift(u, v, 1.0)[0], view.depth_camera
    column, row = round(x * camera.fx + camera.cx), round(y * camera.fy + camera.cy)
    inside = 0 <= row < view.depth.shape[0] and 0 <= column < view.depth.shape[1]
    if not inside or not view.depth[row, column] > 0:
        raise UnusableClickError("the pixel has no depth")
    point = np.array([x, y, 1]) * (view.depth[row, column] * view.depth_unit)
    return view.pose[:3, :3] @ point + view.pose[:3, 3]


def place_clicks(
    nodes: Nodes, clicks: Sequence[Click], snap_distance: float, rows: int | None = None
) -> tuple[PlacedClicks, dict[int, str]]:
    """Takes clicks with a position or a point. Also returns, by line, why any were left out.

    A click can name the first `rows` points, which are the file's.
    """
    rows = rows or len(nodes.points)
    positions = np.array([click.position or (np.nan,) * 3 for click in clicks]).reshape(-1, 3)
    local = to_local(positions, nodes.origin)
    asked, usable = ~np.isnan(local[:, 0]), np.flatnonzero(nodes.node_of_point >= 0)
    nearest = np.full(len(clicks), -1)
    if asked.any():
        nearest[asked] = nearest_within(local[asked], nodes.points.take(usable, 0), snap_distance)[
            0
        ]

    left_out, by_point = {}, dict[int, list[Click]]()
    for click, found in zip(clicks, nearest, strict=True):
        if click.point is None and found < 0:
            left_out[click.line] = f"no point of the scan lies within {snap_distance} m"
        elif click.point is None:
            by_point.setdefault(int(usable[found]), []).append(click)
        elif not 0 <= click.point < rows:
            left_out[click.line] = f"the scan's points are numbered 0 to {rows - 1}"
        elif nodes.node_of_point[click.point] < 0:
            left_out[click.line] = "its point has no usable position"
        else:
            by_point.setdefault(click.point, []).append(click)
    agreed = {}
    for point, together in sorted(by_point.items()):
        names = sorted({click.label for click in together})
        if len(names) == 1:
            agreed[point] = names[0]
        else:
            left_out |= {click.line: f"{' and '.join(names)} share one point" for click in together}
    return number_classes(np.array(list(agreed), np.int64), list(agreed.values())), left_out


def number_classes(points: Ints, names: Sequence[str]) -> PlacedClicks:
    classes = sorted(set(names))
    if len(classes) > MOST_CLASSES:
        raise InputError(f"{len(classes):,} classes are clicked; a scene may have {MOST_CLASSES:,}")
    index = {name: number for number, name in enumerate(classes)}
    return PlacedClicks(points, np.array([index[name] for name in names], np.int32), classes)
