"""A scene's clicks as rows of its scan, whether they were given or are drawn."""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from functools import lru_cache

import numpy as np

from bound3d_ray.clicks.budgets import FieldBudget, draw_clicks
from bound3d_ray.clicks.kinds import DrawnClicks, GivenClicks, NoClicks, SceneClicks
from bound3d_ray.clicks.placement import (
    PlacedClicks,
    UnusableClickError,
    lift_pixel,
    number_classes,
    place_clicks,
)
from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.captures.frames import Frame
from bound3d_ray.formats.captures.images import read_view, undistorted_pixels
from bound3d_ray.formats.click_table import Click
from bound3d_ray.formats.scans import Scan
from bound3d_ray.formats.truth import read_truth
from bound3d_ray.method.objects.find import Named
from bound3d_ray.scans.loading import LoadedScan
from bound3d_ray.scans.views import Keyframes
from bound3d_ray.scene import UNLABELLED, View
from bound3d_ray.settings import Settings

_MOST_NAMED = 5
_NO_LABEL = "it has no label"
_SHIFTED = 1000  # metres; CloudCompare shifts only coordinates that are far larger than a room


def place_on_scan(
    clicks: SceneClicks,
    scene: str,
    scan: LoadedScan,
    keyframes: Keyframes | None,
    settings: Settings,
) -> tuple[PlacedClicks, list[str], Named]:
    """The usable clicks, a note on each of the others, and the objects that their file names."""
    if isinstance(clicks, NoClicks):
        return number_classes(np.empty(0, np.int64), []), [], {}
    if isinstance(clicks, DrawnClicks):
        return _place_drawn(clicks, scan, settings.seed, scene), [], {}
    return _place_given(clicks, scan, keyframes, settings.clicks.snap_distance)


def _place_given(
    given: GivenClicks, scan: LoadedScan, keyframes: Keyframes | None, snap_distance: float
) -> tuple[PlacedClicks, list[str], Named]:
    @lru_cache(1)
    def view_of(written: str) -> tuple[Frame, View]:
        if keyframes is None:
            raise UnusableClickError("it names a pixel, but the scene has no frames")
        if isinstance(frame := keyframes.capture.clicked[written], str):
            raise UnusableClickError(frame)
        return frame, read_view(frame._replace(pose=scan.axes.upright_pose(frame.pose)))

    left_out, located = {}, list[Click]()
    for click in sorted(given.clicks, key=lambda click: click.pixel or ()):
        try:
            if not click.label:
                raise UnusableClickError(_NO_LABEL)
            if click.pixel:
                frame, view = view_of(click.pixel[0])
                x, y, z = lift_pixel(
                    view, *undistorted_pixels(frame, view, np.array([click.pixel[1:]], float))[0]
                )
            elif click.position:
                x, y, z = scan.axes.upright(np.array([click.position]))[0]
            located.append(click._replace(position=(x, y, z)) if click.point is None else click)
        except UnusableClickError as error:
            left_out[click.line] = str(error)
    placed, unplaced = place_clicks(scan.nodes, located, snap_distance, scan.rows)
    lines_by_cause = defaultdict[str, list[int]](list)
    for line, cause in sorted((left_out | unplaced).items()):
        lines_by_cause[cause].append(line)
    notes = [_left_out(given, lines, cause) for cause, lines in lines_by_cause.items()]
    labelled = len(given.clicks) - len(lines_by_cause[_NO_LABEL])
    lost = len(left_out) + len(unplaced) - len(lines_by_cause[_NO_LABEL])
    if not len(placed.points) or 2 * lost > labelled:
        finding = (
            f"{lost:,} of its {labelled:,} clicks cannot be used"
            if len(placed.points)
            else "no usable click"
        )
        named = "; ".join(note.removeprefix(f"{given.file}, ") for note in notes[:_MOST_NAMED])
        raise InputError(f"{given.file}: {finding} ({named}){_frame_hint(located, unplaced, scan)}")
    naming_objects = [
        c._replace(label=given.objects[c.line]) for c in located if c.line in given.objects
    ]
    points, numbers, names = place_clicks(scan.nodes, naming_objects, snap_distance, scan.rows)[0]
    return (
        placed,
        notes,
        {point: names[n] for point, n in zip(points.tolist(), numbers, strict=True)},
    )


def _left_out(given: GivenClicks, lines: list[int], cause: str) -> str:
    if len(lines) == 1:
        return f"{given.place(lines[0])}: click left out: {cause}"
    others = [f", {line}" for line in lines[1:_MOST_NAMED]] * (not given.places)
    places = given.place(lines[0]) + "".join(others) + ", …" * (len(lines) > len(others) + 1)
    return f"{places}: {len(lines):,} clicks left out: {cause}"


def _frame_hint(clicks: list[Click], unplaced: Container[int], scan: LoadedScan) -> str:
    positions = [click.position for click in clicks if click.position and click.line in unplaced]
    if not positions:
        return ""
    if (apart := np.abs(np.median(positions, 0) - scan.nodes.origin).max()) > _SHIFTED:
        return (
            f"; they lie {apart:,.0f} m from the scan, so was CloudCompare's global shift left in?"
        )
    return "; are they of this scan, and in its units and frame?"


def _place_drawn(drawn: DrawnClicks, scan: LoadedScan, seed: int, scene: str) -> PlacedClicks:
    source, is_zero_unsure = drawn.truth, False
    if isinstance(drawn.budget, FieldBudget) and isinstance(source, Scan):
        source = replace(source, settings=replace(source.settings, label_field=drawn.budget.field))
        is_zero_unsure = source.settings.first_label is None
    truth = read_truth(source, scan.rows, drawn.classes)
    with naming(source.path):
        if is_zero_unsure and UNLABELLED not in truth.segment and np.mean(truth.segment == 0) > 0.5:
            raise InputError(
                f"most points would be {drawn.classes[0]!r}, and none unlabelled; if their value "
                "means no label, --set scans.first_label to the value of the first class"
            )
        usable = scan.nodes.node_of_point[: scan.rows] >= 0
        points = draw_clicks(drawn.budget, truth, usable, seed, scene)
        if not len(points):
            raise InputError("no annotated point to click on")
    return number_classes(points, np.array(drawn.classes, object)[truth.segment[points]].tolist())
