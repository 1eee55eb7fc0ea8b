"""Known geometry to test against."""

import numpy as np

from bound3d_ray.method.geometry.graph import build_graph
from bound3d_ray.settings import CloudSettings


def sheet(corner, along, across, spacing=0.03, noise=0.0):
    """A jittered lattice over the parallelogram at `corner` with the sides `along` and `across`."""
    random = np.random.default_rng(0)
    counts = [round(np.linalg.norm(side) / spacing) for side in (along, across)]
    cells = np.indices(counts).reshape(2, -1).T
    shares = (cells + random.uniform(0.3, 0.7, cells.shape)) / counts
    points = np.asarray(corner) + shares @ np.array([along, across], float)
    return points + random.normal(0, noise, points.shape)


def floor_and_wall(spacing=0.03):
    """A 2 m floor and the wall at x = 0. Returns the points and which are on the wall."""
    floor = sheet((0, 0, 0), (2, 0, 0), (0, 2, 0), spacing)
    wall = sheet((0, 0, 0), (0, 2, 0), (0, 0, 2), spacing)
    return np.vstack([floor, wall]), np.repeat([False, True], [len(floor), len(wall)])


def graph_of(coord, colour=None):
    """The graph, and its nodes' positions in the input's frame."""
    graph = build_graph(coord, colour, CloudSettings())
    return graph, graph.coord + graph.origin


def nearest(coord, place):
    return int(np.linalg.norm(coord - place, axis=1).argmin())


def distances(a, b):
    return np.linalg.norm(a[:, None].astype(float) - b[None], axis=2)
