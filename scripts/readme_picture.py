"""Draws docs/labels.jpg from one of the demo's generated rooms: clicks, boundaries, labels."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.method.boundaries.find import find_boundaries
from bound3d_ray.method.geometry.graph import build_graph
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.propagation.rounds import propagate
from bound3d_ray.render import palette
from bound3d_ray.render.picture import at_nodes
from bound3d_ray.render.sight import both_sides
from bound3d_ray.settings import Settings
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room

settings, (cloud, truth) = Settings(), Room(3).scan()
graph = build_graph(*cloud, settings.cloud)
boundaries = find_boundaries(graph, (), settings)
clicks = draw_clicks(Budget("per-object"), truth, graph.node_of_point >= 0, 0, "room3")
another_round = partial(ArrivalLedger(settings.rounds).report, "")
answers = truth.segment[clicks].astype(np.int32)
labels = propagate(graph, boundaries, clicks, answers, settings, another_round)

sight, colours = (
    next(both_sides(graph, boundaries, 800, 680)),
    palette.class_palette(range(len(CLASSES))),
)
scan = sight.paint(at_nodes(graph, cloud.colour), np.arange(len(graph.coord)), 0.15)
nodes = graph.node_of_point[clicks]
for centre, answer, seen in zip(
    sight.pixels(nodes).tolist(), answers, sight.sees(nodes), strict=True
):
    for radius, colour in ((12, (0, 0, 0)), (9, colours[answer].tolist())) if seen else ():
        cv2.circle(scan, centre, radius, colour, -1, cv2.LINE_AA)
surface = boundaries.surface_of[boundaries.patch_of]
panels = [
    scan,
    sight.paint(palette.boundary_palette(), palette.boundary_entries(surface, boundaries.distance)),
    sight.paint(colours, at_nodes(graph, labels.label)),
]
picture = cv2.resize(np.hstack(panels), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
target = Path(__file__).parent.parent / "docs/labels.jpg"
cv2.imwrite(str(target), picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])
