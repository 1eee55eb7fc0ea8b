"""A user who, after the given clicks, keeps clicking the largest wrong or unlabelled piece."""

import sys

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from benchmarks.common import print_heading, print_row
from benchmarks.rooms import Room, rooms_of
from bound3d_ray.method.geometry.graph import CLOSE_NEIGHBOURS
from bound3d_ray.render.picture import at_nodes
from bound3d_ray.scene import UNLABELLED

CLICKS = 30
SETBACK = 0.5  # percent of a room's annotated points


def next_clicks(room: Room, is_right: np.ndarray, count: int = 1) -> np.ndarray:
    """The point deepest inside each of the largest pieces of one true class that are not right."""
    graph, point = room.graph, at_nodes(room.graph, np.arange(len(is_right)))
    truth = np.where(is_right, UNLABELLED, room.truth.segment)[point]
    is_open, around = truth != UNLABELLED, graph.neighbours[:, :CLOSE_NEIGHBOURS]
    is_alike = (truth[around] == truth[:, None]) & is_open[:, None]
    first, slot = np.nonzero(is_alike)
    links = sparse.csr_array((np.ones(len(first)), (first, around[first, slot])), (len(truth),) * 2)
    piece = connected_components(links, directed=False)[1]
    pieces, sizes = np.unique(piece[is_open], return_counts=True)
    middles = []
    for largest in pieces[np.argsort(-sizes, kind="stable")[:count]]:
        inside = np.flatnonzero(piece == largest)
        off_centre = np.linalg.norm(graph.coord[inside] - graph.coord[inside].mean(0), axis=1)
        rim = np.flatnonzero(~is_alike[inside].all(1))
        depth = dijkstra(links[inside][:, inside], False, rim, min_only=True) if len(rim) else 0
        middles.append(inside[np.argmax(np.minimum(depth, 4) - off_centre / 10)])
    return point[np.array(middles, int)]


def correct(room: Room) -> np.ndarray:
    """The points that are right at first, and after each further click."""
    points, truth, counts = room.points, room.truth.segment, []
    for _ in range(CLICKS + 1):
        label = room.label(points, truth[points]).label
        counts.append(np.count_nonzero(is_right := (label == truth) & (truth != UNLABELLED)))
        points = np.append(points, next_clicks(room, is_right))
    return np.array(counts)


def main() -> None:
    print_heading(
        "Each room alone", "Right before", "Right after", "Setbacks, % of clicks", "Worst"
    )
    for name in sys.argv[1:] or ("s3dis", "scannet"):
        right = np.array([correct(room) for room in rooms_of(name)])
        known = np.array([np.sum(room.truth.segment != UNLABELLED) for room in rooms_of(name)])
        losses, overall = -100 * np.diff(right) / known[:, None], 100 * right.sum(0) / known.sum()
        print_row([f"`{name}`"], [*overall[[0, -1]], 100 * np.mean(losses > SETBACK), losses.max()])


if __name__ == "__main__":
    main()
