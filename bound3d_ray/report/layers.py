"""The pictures on a scene's page, as JPEG. Each shows every storey from two sides."""

from collections.abc import Iterator

import cv2
import numpy as np

from bound3d_ray.arrays import Bytes, Ints
from bound3d_ray.formats.captures.images import read_view
from bound3d_ray.formats.scans import Scan
from bound3d_ray.method.boundaries.edges import OUTLINE, SEAM, find_edges
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.render import palette
from bound3d_ray.render.picture import at_nodes
from bound3d_ray.render.sight import both_sides
from bound3d_ray.scans.views import choose_views
from bound3d_ray.scene import UNLABELLED, Labels
from bound3d_ray.settings import ViewSettings

WIDTH, HEIGHT = 720, 540  # of one side
THUMBNAIL = "thumbnail"
_THUMBNAIL_SIZE = 160, 120
_DOTS = 600  # for each cell and side
_VIEWS, _VIEW_HEIGHT = 4, 300
VERDICTS = {
    "no label": palette.GREY,
    "right": (150, 200, 235),
    "wrong": (215, 40, 40),
    "labelled, but not annotated": (245, 190, 70),
}
_VERDICTS = np.array([*VERDICTS.values()], np.uint8)
_EDGES = {OUTLINE: (255, 225, 0), SEAM: (255, 0, 170)}
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 80]


class Layers:
    def __init__(self, graph: Graph, boundaries: Boundaries) -> None:
        self._graph, self._boundaries = graph, boundaries
        self._sights = list(both_sides(graph, boundaries, WIDTH, HEIGHT))

    def marks(self, points: Ints) -> list[list[list[int]]]:
        """For each point and side: its column, its row, and whether it is in sight."""
        nodes = self._graph.node_of_point[points]
        sides = [np.column_stack([s.pixels(nodes), s.sees(nodes)]) for s in self._sights]
        return np.stack(sides, 1).tolist()

    def of_labels(
        self, colour: Bytes | None, labels: Labels, classes: Bytes
    ) -> Iterator[tuple[str, bytes]]:
        graph = self._graph
        if colour is None:
            yield "colour", _encoded(self._paint(_VERDICTS, np.zeros(len(graph.coord), int), 0.7))
        else:
            node_colour = at_nodes(graph, colour)
            yield "colour", _encoded(self._paint(node_colour, np.arange(len(node_colour)), 0.1))
        surface = self._boundaries.surface_of[self._boundaries.patch_of]
        entry = palette.boundary_entries(surface, at_nodes(graph, labels.boundary_distance))
        yield "boundaries", _encoded(self._paint(palette.boundary_palette(), entry))
        image = self._paint(classes, at_nodes(graph, labels.label))
        yield "labels", _encoded(image)
        small = cv2.resize(image[-HEIGHT:, :WIDTH], _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
        yield THUMBNAIL, _encoded(np.asarray(small, np.uint8))
        entry = palette.confidence_entries(at_nodes(graph, labels.confidence))
        yield "confidence", _encoded(self._paint(palette.confidence_palette(), entry, 0.2))

    def of_truth(self, label: Ints, truth: Ints, classes: Bytes) -> Iterator[tuple[str, bytes]]:
        verdict = np.select(
            [label == UNLABELLED, truth == UNLABELLED, label == truth], [0, 3, 1], 2
        )
        yield "truth", _encoded(self._paint(classes, at_nodes(self._graph, truth)))
        yield "errors", _encoded(self._paint(_VERDICTS, at_nodes(self._graph, verdict)))

    def of_cells(self, cell: Ints) -> dict[int, list[int]]:
        """A sample of the points in each `cell` of a confusion matrix: column, row, and so on."""
        of_node = at_nodes(self._graph, cell)
        order = np.argsort(of_node, kind="stable")
        cells, first = np.unique(of_node[order], return_index=True)
        found = {}
        for number, nodes in zip(cells.tolist(), np.split(order, first[1:]), strict=True):
            left, right = (s.pixels(nodes[:: len(nodes) // _DOTS + 1]) for s in self._sights)
            found[number] = np.r_[left, right + np.array([WIDTH, 0])].ravel().tolist()
        return found

    def _paint(self, colours: Bytes, entry: Ints, relief: float = 0.35) -> Bytes:
        return np.hstack([sight.paint(colours, entry, relief) for sight in self._sights])


def draw_edges(scan: Scan, settings: ViewSettings) -> bytes | None:
    """A few of the keyframes side by side, with the edges that were found in them."""
    frames, tiles = choose_views(scan, settings).capture.frames, []
    count = min(_VIEWS, len(frames))
    for number in range(count):
        view = find_edges(
            read_view(frames[(2 * number + 1) * len(frames) // (2 * count)]), settings
        )
        tile = (view.colour * 0.8).astype(np.uint8)
        for flag, colour in _EDGES.items():
            tile[view.edges & flag > 0] = colour
        size = round(_VIEW_HEIGHT * tile.shape[1] / tile.shape[0]), _VIEW_HEIGHT
        tiles.append(np.pad(cv2.resize(tile, size), ((0,), (3,), (0,)), constant_values=255))
    return _encoded(np.hstack(tiles)) if tiles else None


def _encoded(image: Bytes) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(image, cv2.COLOR_RGB2BGR), _JPEG)[1].tobytes()
