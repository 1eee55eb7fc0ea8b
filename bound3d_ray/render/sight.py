"""A scene seen from above one corner, with the near walls and the ceiling taken off."""

from collections.abc import Iterator

import numpy as np

from bound3d_ray.arrays import Bools, Bytes, Floats, Ints, index, kernel
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.render.storeys import Storeys, find_storeys

PITCH, YAWS = 0.85, (0.6, 0.6 + np.pi)  # radians
_MARGIN = 12
_DEPTH_STEPS = 1e4  # in a metre
_BLANK = (1 << 63) - 1  # behind everything
_NODE = (1 << 32) - 1
_BEHIND = 0.25  # metres past what a pixel shows, from which a node is hidden


class Sight:
    """Finds once which node each pixel shows, so that painting it in any colours is cheap."""

    def __init__(
        self,
        graph: Graph,
        boundaries: Boundaries,
        storeys: Storeys,
        yaw: float,
        width: int,
        height: int,
    ) -> None:
        """Each storey gets that `height`, and the top one comes first."""
        right, ahead = np.array([np.cos(yaw), -np.sin(yaw), 0]), looking(yaw)
        placed = np.array([right, np.cross(ahead, right), ahead], np.float32) @ graph.coord.T
        facing = -(boundaries.normal @ ahead.astype(np.float32))
        self._placed, self._facing = placed, facing[boundaries.patch_of]
        room = np.array([width, height])
        self.shown = ~(storeys.may_be_cut & (facing <= 0))[boundaries.patch_of]
        self._nearest = np.full((len(storeys.nodes) * height, width), _BLANK, np.int64)
        for row, nodes in enumerate(storeys.nodes):
            low, high = np.quantile(placed[:2, nodes[::8]], [0.0005, 0.9995], axis=1)
            scale = float(((room - 2 * _MARGIN) / np.maximum(high - low, 0.1)).min())
            shift = room / 2 - scale * (low + high) / 2 + [0, row * height]
            _place(placed, nodes, scale, shift)
            _splat(placed, graph.spacing * scale, nodes[self.shown[nodes]], self._nearest)

    def pixels(self, nodes: Ints) -> Ints:
        """(K, 2): column and row."""
        return self._placed[:2, nodes].T.astype(np.int64)

    def sees(self, nodes: Ints) -> Bools:
        u, v = self.pixels(nodes).clip(0, np.array(self._nearest.shape[::-1]) - 1).T
        depth = self._placed[2, nodes] - self._placed[2].min()
        return self.shown[nodes] & (depth - _BEHIND < (self._nearest[v, u] >> 32) / _DEPTH_STEPS)

    def paint(self, palette: Bytes, entry: Ints, relief: float = 0.35) -> Bytes:
        """Each node in its `entry` of the palette, on white, and darker where seen aslant."""
        return _paint(self._nearest, self._facing, entry.astype(np.int32), palette, relief)


def both_sides(graph: Graph, boundaries: Boundaries, width: int, height: int) -> Iterator[Sight]:
    storeys = find_storeys(graph, boundaries)
    return (Sight(graph, boundaries, storeys, yaw, width, height) for yaw in YAWS)


def looking(yaw: float) -> Floats:
    return np.array([np.sin(yaw) * np.cos(PITCH), np.cos(yaw) * np.cos(PITCH), -np.sin(PITCH)])


@kernel
def _place(placed: Floats, nodes: Ints, scale: float, shift: Floats) -> None:
    for axis in range(2):
        for i in nodes:
            placed[axis, i] = placed[axis, i] * scale + shift[axis]


@kernel
def _splat(placed: Floats, size: Floats, shown: Ints, nearest: Ints) -> None:
    height, width = nearest.shape
    closest = placed[2].min()
    for i in shown:
        radius = min(0.8 * size[i], 8) + 0.3
        # A pixel holds a depth above its node, so a minimum draws without a branch.
        pixel = int((placed[2, i] - closest) * _DEPTH_STEPS) << 32 | i
        left, right = int(placed[0, i] - radius + 0.5), int(placed[0, i] + radius + 0.5)
        top, bottom = int(placed[1, i] - radius + 0.5), int(placed[1, i] + radius + 0.5)
        for v in range(max(top, 0), min(bottom + 1, height)):
            u = max(left, 0)
            while u <= min(right, width - 1):
                nearest[v, index(u)] = min(nearest[v, index(u)], pixel)
                u += 1


@kernel
def _paint(nearest: Ints, facing: Floats, entry: Ints, palette: Bytes, relief: float) -> Bytes:
    height, width = nearest.shape
    canvas = np.full((height, width, 3), 255, np.uint8)
    for v in range(height):
        for u in range(width):
            if nearest[v, u] != _BLANK:
                node = nearest[v, u] & _NODE
                shade = 1 - relief * (1 - min(abs(facing[node]), 1))
                for channel in range(3):
                    canvas[v, u, channel] = int(shade * palette[entry[node], channel])
    return canvas
