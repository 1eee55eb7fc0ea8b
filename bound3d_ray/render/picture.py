"""A scene's labels as a PNG: two opposite views of each storey, and a legend."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.render.palette import palette_of
from bound3d_ray.render.sight import both_sides
from bound3d_ray.scene import Labels, Origin

_WIDTH, _HEIGHT, _MARGIN = 480, 400, 12
_LEGEND_WIDTH, _LEGEND_ROW = 170, 18
MOST_MARKED = 500  # clicks; more would hide the scene


def at_nodes(graph: Graph, values: NDArray[Any]) -> NDArray[Any]:
    """The value of one of each node's points."""
    by_node = np.empty((len(graph.coord) + 1, *values.shape[1:]), values.dtype)
    by_node[graph.node_of_point] = values  # the last takes the points passed over
    return by_node[:-1]


def draw_labels(
    graph: Graph, boundaries: Boundaries, labels: Labels, classes: list[str], all_classes: list[str]
) -> bytes:
    """`all_classes` fixes the colours, so that they agree between a run's scenes."""
    palette = np.ascontiguousarray(palette_of(classes, all_classes)[:, ::-1])
    colours, node_label = palette.tolist(), at_nodes(graph, labels.label)
    clicks = graph.node_of_point[labels.origin == Origin.CLICK]
    clicks = clicks if len(clicks) <= MOST_MARKED else clicks[:0]
    panels = []
    for sight in both_sides(graph, boundaries, _WIDTH, _HEIGHT):
        canvas, marked = sight.paint(palette, node_label), clicks[sight.shown[clicks]]
        for node, centre in zip(marked, sight.pixels(marked).tolist(), strict=True):
            cv2.circle(canvas, centre, 4, (0, 0, 0), -1, cv2.LINE_AA)
            cv2.circle(canvas, centre, 3, colours[node_label[node]], -1, cv2.LINE_AA)
        panels.append(canvas)
        del sight  # before the next is made
    image = np.hstack([*panels, np.full((len(canvas), _LEGEND_WIDTH, 3), 255, np.uint8)])
    for row, (name, colour) in enumerate(zip([*classes, "(no label)"], colours, strict=True)):
        x, y = 2 * _WIDTH + 4, _MARGIN + row * min(_LEGEND_ROW, _HEIGHT // (len(colours) + 1))
        cv2.rectangle(image, (x, y), (x + 12, y + 12), colour, -1)
        cv2.putText(
            image, name, (x + 18, y + 11), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA
        )
    by_rows = [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP]  # quicker and smaller here
    return cv2.imencode(".png", image, by_rows)[1].tobytes()
