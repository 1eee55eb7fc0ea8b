"""A scene's clicks as rows of its scan, whether they were given or are drawn."""

from functools import lru_cache

import numpy as np

from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_table import Click
from bound3d_ray.formats.scannet_frames import read_view
from bound3d_ray.formats.truth import read_truth
from bound3d_ray.geometry.nodes import Nodes
from bound3d_ray.labelling.budgets import draw_clicks
from bound3d_ray.labelling.jobs import DrawnClicks, GivenClicks
from bound3d_ray.labelling.placement import (
    PlacedClicks,
    UnusableClickError,
    lift_pixel,
    number_classes,
    place_clicks,
)
from bound3d_ray.labelling.view_steps import ViewPlan
from bound3d_ray.scene import View

_MOST_NAMED = 5


def place_given(
    given: GivenClicks, nodes: Nodes, views: ViewPlan | None, snap_distance: float
) -> tuple[PlacedClicks, list[str]]:
    """The usable clicks, and a note on each of the others."""
    frames = {frame.name: frame for frame in views.capture.frames} if views else {}

    @lru_cache(1)
    def view_of(written: str) -> View:
        if views is None:
            raise UnusableClickError("it names a pixel, but the scene has no frames")
        if (name := views.frame_of_view[written]) is None:
            raise UnusableClickError(f"there is no single view {written!r}")
        if name not in frames:
            raise UnusableClickError(f"view {name} has lost its pose")
        return read_view(views.capture, frames[name])

    left_out, located = {}, list[Click]()
    for click in sorted(given.clicks, key=lambda click: click.pixel or ()):
        try:
            if not click.label:
                raise UnusableClickError("it has no label")
            if click.pixel:
                x, y, z = lift_pixel(view_of(click.pixel[0]), *click.pixel[1:])
                located.append(click._replace(position=(x, y, z)))
            else:
                located.append(click)
        except UnusableClickError as error:
            left_out[click.line] = str(error)
    placed, unplaced = place_clicks(nodes, located, snap_distance)
    reasons = sorted((left_out | unplaced).items())
    if not len(placed.points):
        named = "; ".join(f"line {line}: {reason}" for line, reason in reasons[:_MOST_NAMED])
        raise InputError(f"{given.file}: no usable click ({named})")
    return placed, [f"{given.file}, line {line}: click left out: {why}" for line, why in reasons]


def place_drawn(drawn: DrawnClicks, nodes: Nodes, seed: int, scene: str) -> PlacedClicks:
    truth = read_truth(drawn.truth, len(nodes.points), len(drawn.classes))
    try:
        points = draw_clicks(drawn.budget, truth, nodes.node_of_point >= 0, seed, scene)
        if not len(points):
            raise InputError("no annotated point to click on")
    except InputError as error:
        raise InputError(f"{drawn.truth.segment.path}: {error}") from error
    return number_classes(points, np.array(drawn.classes, object)[truth.segment[points]].tolist())
