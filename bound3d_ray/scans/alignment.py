"""Measures whether views line up with their cloud or, where there is none, with each other."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.method.geometry.neighbours import nearest_within
from bound3d_ray.method.geometry.nodes import Nodes
from bound3d_ray.scene import Pinhole, View

Item = TypeVar("Item")

_SKETCH_WIDTH = 64  # pixels
_SAMPLES = 3000  # of depth, over all views; and of the cloud, for each view
_MOST_VIEWS = 40
_FEWEST_SAMPLES = 30
# In metres.
REACH = 0.3  # of the search for the cloud's nearest point
_TOLERANCE, _TOLERANCE_PER_METRE = 0.06, 0.02  # the second is of depth
_FARTHEST = 30.0


class Sketch(NamedTuple):
    """A view's depth, coarse but not cut off at any range."""

    name: str
    pose: Floats
    camera: Pinhole
    depth: Floats  # (h, w) metres, 0 where missing


class Alignment(NamedTuple):
    distance: float | None  # median from depth to the cloud, in metres; REACH means at least that
    landed: float | None  # share of the depth within the cloud's box that lies on the cloud
    # Over all views, how often a point lay on the depth, before it, or behind it.
    agreeing: int
    passed: int
    hidden: int

    def seen_through(self) -> float:
        """The share of the points in plain view that the depth says are not there."""
        return self.passed / max(self.passed + self.agreeing, _FEWEST_SAMPLES)


def sketch(name: str, view: View) -> Sketch:
    stride = max(view.depth.shape[1] // _SKETCH_WIDTH, 1)
    depth = view.depth[::stride, ::stride].astype(np.float32) * np.float32(view.depth_unit)
    camera = Pinhole(*(value / stride for value in view.depth_camera))
    return Sketch(name, view.pose, camera, depth.clip(0))


def spread_out(views: Sequence[Item], most: int = _MOST_VIEWS) -> list[Item]:
    return list(views[:: -(-len(views) // most) or 1])


def measure(sketches: Sequence[Sketch], nodes: Nodes | None) -> Alignment:
    origin = sketches[0].pose[:3, 3] if nodes is None else nodes.origin
    lifted = [_lifted(view, origin, _SAMPLES // len(sketches)) for view in sketches]
    samples = np.concatenate(lifted)
    if nodes is None:
        source = np.repeat(np.arange(len(lifted)), [len(from_view) for from_view in lifted])
        others = [samples[source != number, :3] for number in range(len(sketches))]
        return Alignment(None, None, *_compare(sketches, origin, others))

    # Depth outside the box says nothing: views see into other rooms, and clouds are cropped.
    points = nodes.coord[:: len(nodes.coord) // _SAMPLES + 1]
    low, high = points.min(0) - REACH, points.max(0) + REACH
    samples = samples[((low < samples[:, :3]) & (samples[:, :3] < high)).all(1)]
    seen = _compare(sketches, origin, [points] * len(sketches))
    if len(samples) < _FEWEST_SAMPLES:
        return Alignment(REACH, 0, *seen)
    distance = nearest_within(samples[:, :3].astype(np.float32), nodes.coord, REACH)[1]
    landed = float(np.mean(distance < _tolerance(samples[:, 3])))
    return Alignment(min(float(np.median(distance)), REACH), landed, *seen)


def _tolerance(depth: Floats) -> Floats:
    return _TOLERANCE + _TOLERANCE_PER_METRE * depth


def _lifted(view: Sketch, origin: Floats, count: int) -> Floats:
    """(K, 4): positions around `origin`, and depths."""
    rows, columns = np.nonzero((view.depth > 0) & (view.depth < _FARTHEST))
    some = np.random.default_rng(0).permutation(len(rows))[:count]
    depth = view.depth[rows[some], columns[some]]
    seen = view.camera.lift(columns[some], rows[some], depth)
    return np.column_stack([seen @ view.pose[:3, :3].T + (view.pose[:3, 3] - origin), depth])


def _compare(sketches: Sequence[Sketch], origin: Floats, points: Sequence[Floats]) -> list[int]:
    """A point may be hidden from a camera, but no camera can see past it."""
    counts = np.zeros(3, int)
    for view, others in zip(sketches, points, strict=True):
        x, y, z = ((others - (view.pose[:3, 3] - origin)) @ view.pose[:3, :3]).T
        x, y, z = x[ahead := z > REACH], y[ahead], z[ahead]
        (fx, fy, cx, cy), (height, width) = view.camera, view.depth.shape
        u, v = np.rint(fx * x / z + cx), np.rint(fy * y / z + cy)
        inside = (u >= 0) & (u < width) & (v >= 0) & (v < height)
        pixel, z = (v[inside].astype(int), u[inside].astype(int)), z[inside]
        # Over a pixel's neighbours, so that outlines and slopes at this coarseness do not count.
        nearest, farthest = (
            spread(view.depth, np.ones((3, 3)))[pixel] for spread in (cv2.erode, cv2.dilate)
        )
        passed, hidden = nearest > z + _tolerance(z), farthest < z - _tolerance(z)
        counts += [
            np.sum(verdict & (nearest > 0)) for verdict in (~passed & ~hidden, passed, hidden)
        ]
    return counts.tolist()
