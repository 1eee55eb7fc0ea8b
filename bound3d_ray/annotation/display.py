"""A scene's points as the viewer shows them: which, in what colours, and which a ray hits."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.annotation.live_scene import LiveScene
from bound3d_ray.arrays import Bools, Bytes, Floats, Ints
from bound3d_ray.render import palette
from bound3d_ray.scene import UNLABELLED

COLOURINGS = ("Labels", "Scan", "Confidence", "Boundaries")
_MOST_POINTS = 1_000_000
_LOWEST_CEILING, _BELOW_CEILING = 1.8, 0.12  # metres
_LEAST_CEILING = 1.0  # square metres
_PEEPHOLE = 0.3  # a radius, in metres
_LABEL_OPACITY = 0.75
_LIGHT = np.array([0.36, 0.48, 0.8], np.float32)


class Cut(NamedTuple):
    ceiling: bool = True  # hidden while the camera is above it
    walls: bool = True  # hidden where they face away from the camera
    height: float = 1.0  # the share of the scene, from its bottom, that is kept
    target: int | None = None  # a point that nothing may cover
    only: int | None = None  # the one label to show, which may be UNLABELLED


class Display:
    def __init__(self, live: LiveScene) -> None:
        graph, boundaries = live.graph, live.boundaries
        self.live, self.graph = live, graph
        rows = np.flatnonzero(graph.node_of_point >= 0)
        if len(rows) > _MOST_POINTS:
            rows = np.sort(np.random.default_rng(0).choice(rows, _MOST_POINTS, replace=False))
        self.rows, self.low, self.high = rows, *np.quantile(graph.coord, [0.002, 0.998], axis=0)
        self.point_size = 1.1 * float(
            np.median(graph.spacing) * (len(graph.coord) / len(rows)) ** 0.5
        )
        floor = np.quantile(graph.coord[:, 2], 0.02)
        height, area = boundaries.centre[:, 2], boundaries.area
        self._overhead = (boundaries.normal[:, 2] < -0.7) & (height > floor + _LOWEST_CEILING)
        self._ceiling = np.inf
        if area[self._overhead].sum() > _LEAST_CEILING:
            weights = area * self._overhead
            self._ceiling = float(np.quantile(height, 0.5, weights=weights, method="inverted_cdf"))

    def visible(self, rows: Ints, cut: Cut, camera: Floats) -> Bools:
        graph, boundaries = self.live.graph, self.live.boundaries
        hidden, top = np.zeros(len(boundaries.area), np.bool_), np.inf
        if cut.height < 1:
            top = self.low[2] + cut.height * (self.high[2] - self.low[2])
        if cut.ceiling and camera[2] > self._ceiling:
            hidden, top = self._overhead.copy(), min(top, self._ceiling - _BELOW_CEILING)
        if cut.walls:
            ahead = boundaries.centre - camera
            away = (ahead * boundaries.normal).sum(1) > 0.1 * np.linalg.norm(ahead, axis=1)
            hidden |= away & (np.abs(boundaries.normal[:, 2]) < 0.7)
        patches = self._patches(rows)
        shown = ~hidden[patches] & (graph.points[rows, 2] <= top)
        if cut.only is not None:
            shown &= self.live.labels.label[rows] == cut.only
        if cut.target is None:
            return shown
        # Or a click on a suggestion beneath a chair would land on the chair.
        place, target_patch = graph.points[cut.target], self._patches(np.array([cut.target]))
        depth, aside = _along(graph.points[rows], place, camera - place)
        is_near = (aside < _PEEPHOLE**2) & (depth > -_PEEPHOLE)
        return np.where(
            patches == target_patch, shown | is_near, shown & ~(is_near & (depth > 0.02))
        )

    def colours(self, rows: Ints, colouring: str, classes: Bytes) -> Bytes:
        """`classes` is a palette for the scene's labels."""
        labels, boundaries, patch = self.live.labels, self.live.boundaries, self._patches(rows)
        shade = (0.72 + 0.28 * np.abs(boundaries.normal @ _LIGHT))[patch, None]
        if colouring == "Confidence":
            entries = palette.confidence_entries(labels.confidence[rows])
            return (palette.confidence_palette()[entries] * shade).astype(np.uint8)
        if colouring == "Boundaries":
            surface, distance = boundaries.surface_of[patch], labels.boundary_distance[rows]
            entries = palette.boundary_entries(surface, distance)
            return (palette.boundary_palette()[entries] * shade).astype(np.uint8)
        cloud = self.live.cloud
        colour = cloud.colour.take(rows, 0) if cloud.colour is not None else np.float32(220)
        colour = np.broadcast_to(colour * shade, (len(rows), 3))
        if colouring == "Labels":
            label = labels.label[rows]
            opacity = np.float32(_LABEL_OPACITY) * (label != UNLABELLED)[:, None]
            colour = colour + opacity * (classes.take(label, 0) * shade - colour)
        return colour.astype(np.uint8)

    def normal_at(self, point: int) -> Floats:
        return self.live.boundaries.normal[self._patches(np.array([point]))[0]]

    def _patches(self, rows: Ints) -> Ints:
        return self.live.boundaries.patch_of[self.live.graph.node_of_point[rows]]


def pick(points: Floats, origin: Floats, direction: Floats, radius: float) -> int | None:
    """Among the points of the first surface that a ray meets, the nearest to the ray."""
    depth, aside = _along(points, origin, direction)
    if not len(hit := np.flatnonzero((aside < radius**2) & (depth > 0))):
        return None
    first = hit[depth[hit] < depth[hit].min() + 2 * radius]
    return int(first[aside[first].argmin()])


def _along(points: Floats, origin: Floats, direction: Floats) -> tuple[Floats, Floats]:
    """How far along a ray each point lies, and its squared distance from it."""
    offset = points - origin.astype(np.float32)
    ahead = (direction / np.linalg.norm(direction)).astype(np.float32)
    depth = offset @ ahead
    offset -= depth[:, None] * ahead
    return depth, np.einsum("ij,ij->i", offset, offset)
