"""Names the likely cause where views do not line up, by trying the usual mistakes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bound3d_ray.formats.captures.frames import FLIP, inverse
from bound3d_ray.formats.scans import Scan
from bound3d_ray.method.geometry.nodes import Nodes
from bound3d_ray.scans.alignment import REACH, Alignment, Sketch, measure, spread_out
from bound3d_ray.scene import Axes

_DEPTH_SCALES = (1, 100, 256, 512, 1000, 4000, 5000, 6553.5, 10000)  # values to a metre
_TRIED_VIEWS = 16
_FEWEST_AGREEING = 100
# Shares. Sensor frames that fit their mesh land at 0.98 and see through 0.01.
_LEAST_LANDED, _LEAST_VISIBLE = 0.5, 0.4
_DOUBTFUL, _MOST_SEEN_THROUGH = 0.05, 0.15


class Verdict(NamedTuple):
    alignment: Alignment | None = None  # None where no view has depth
    problem: str | None = None  # why the views must not be used
    doubt: str | None = None


def check_views(
    scan: Scan, sketches: Sequence[Sketch], depth_scale: float, axes: Axes, nodes: Nodes | None
) -> Verdict:
    """The sketches' poses are as the scan has them, and the nodes are upright."""

    def measured(views: Sequence[Sketch]) -> Alignment:
        return measure([view._replace(pose=axes.upright_pose(view.pose)) for view in views], nodes)

    if not (views := spread_out([view for view in sketches if view.depth.any()])):
        return Verdict()
    alignment = measured(views)
    share, fits = alignment.seen_through(), _fits(alignment)
    is_clean = fits and share <= _DOUBTFUL
    # Depth that is too short hides everything instead; but so do the walls of many rooms.
    is_hidden = alignment.agreeing < _LEAST_VISIBLE * alignment.hidden
    cause = None
    if is_hidden or not is_clean:
        some = spread_out(views, _TRIED_VIEWS)
        trials = [
            (measured(remedied), remedy) for remedy, remedied in _remedies(scan, some, depth_scale)
        ]
        allowed = max(share / 3, _DOUBTFUL) if is_hidden or not fits else share / 3
        cause = _best(trials, max(measured(some).agreeing, _FEWEST_AGREEING), allowed)
    if is_clean and not cause:
        return Verdict(alignment)
    finding = f"they see through {share:.0%} of the points in plain view"
    if nodes is None:
        finding = f"the views do not line up with each other: {finding}"
        if cause:
            return Verdict(alignment, f"{finding}. Likely cause: {cause}")
        # People who walk by also make views disagree, so it takes a cause to refuse them.
        doubt = f"{finding}; check the poses, unless things moved"
        return Verdict(alignment, doubt=None if fits else doubt)
    finding = f"with the cloud: {landing(alignment.distance or 0)}, and {finding}"
    if fits and not cause:
        return Verdict(alignment, doubt=f"the views line up poorly {finding}; check the poses")
    return Verdict(
        alignment,
        f"the views do not line up {finding}. Likely cause: {cause or _moved(scan)}. "
        "To label from the cloud alone, --set views.use_edges=false",
    )


def landing(distance: float) -> str:
    return f"depth lands {'over ' * (distance >= REACH)}{100 * distance:.1f} cm from the cloud"


def _fits(alignment: Alignment) -> bool:
    # Most depth misses a sparse or partial cloud, whose own points still lie on the depth.
    is_confirmed = alignment.agreeing > max(_FEWEST_AGREEING, _LEAST_VISIBLE * alignment.hidden)
    has_landed = alignment.landed is None or alignment.landed >= _LEAST_LANDED
    return alignment.seen_through() <= (_MOST_SEEN_THROUGH if has_landed else _DOUBTFUL) and (
        has_landed or is_confirmed
    )


def _best(trials: list[tuple[Alignment, str]], agreeing: int, seen_through: float) -> str | None:
    """The remedy under which most points agree, among those that beat both figures."""
    better = [
        (trial.agreeing, remedy)
        for trial, remedy in trials
        if _fits(trial) and trial.agreeing > agreeing and trial.seen_through() < seen_through
    ]
    return max(better)[1] if better else None


def _remedies(scan: Scan, views: list[Sketch], scale: float) -> Iterator[tuple[str, list[Sketch]]]:
    invert = f"scans.invert_poses={str(not scan.settings.invert_poses).lower()}"
    flip = f"scans.flip_cameras={str(not scan.settings.flip_cameras).lower()}"
    before = FLIP if scan.settings.flip_cameras else FLIP @ FLIP
    inverted = [view._replace(pose=inverse(view.pose @ before) @ before) for view in views]
    yield f"the poses are inverted; --set {invert}", inverted
    reversed_axes = "the cameras' y and z axes are reversed, as between OpenGL and OpenCV"
    yield f"{reversed_axes}; --set {flip}", [view._replace(pose=view.pose @ FLIP) for view in views]
    both = [view._replace(pose=view.pose @ FLIP) for view in inverted]
    yield f"the poses are inverted, and {reversed_axes}; --set {invert} --set {flip}", both
    for other in _DEPTH_SCALES:
        if other != scale:
            yield (
                f"the depth scale is {other} to a metre, not {scale:g}; "
                f"--set scans.depth_scale={other}",
                [view._replace(depth=view.depth * (scale / other)) for view in views],
            )


def _moved(scan: Scan) -> str:
    if scan.frame_files and scan.frame_files.layout.startswith("Stanford"):
        return "this is S3DIS's aligned release, and the poses fit only the one that is not aligned"
    if scan.data_set == "ScanNet":
        return "axisAlignment was applied to only one of mesh and poses, or they are of two scans"
    return "the cloud was moved, turned or scaled without the poses, or is of another place"
