"""Tells a table of camera poses, which often lies beside a scan, from a table of points."""

import posixpath
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Floats
from bound3d_ray.formats.colours import colour_names
from bound3d_ray.formats.column_guess import counts_rows

JUDGED_ROWS = 200
_FEWEST_ROWS = 20
_ROTATION = re.compile(r"(q|quat\w*|orientation|rot\w*)[\W_]*w|yaw|heading|kappa")
_TIME = re.compile(r"t|.*(time|stamp|frame).*")
_FILE_NAME = re.compile(r"(?<![a-z])(traj(ectory)?|poses?|odom(etry)?)(?![a-z])", re.IGNORECASE)
_UNIT_TOLERANCE = 2e-3
_SHORTEST_TICK = 1e-3  # seconds; a scanner's points follow each other faster


def is_camera_path(path: str, rows: NDArray[Any], names: Sequence[str] = ()) -> bool:
    """From a table's first rows, and its header's names if it has any."""
    rows = rows[:JUDGED_ROWS].astype(float)
    rows = rows[(np.abs(rows) < 1e30).all(1)]
    if colour_names(names) or len(rows) < _FEWEST_ROWS:
        return False
    if any(map(_ROTATION.fullmatch, names)):
        return True
    is_named_so = bool(_FILE_NAME.search(posixpath.basename(path)))
    if names and _TIME.fullmatch(names[0]) and "intensity" not in names and _is_clock(rows[:, 0]):
        return True
    if names[:3] == ["x", "y", "z"] and not is_named_so:
        return False
    is_timed = rows.shape[1] > 3 and _is_clock(rows[:, 0])
    if (is_timed or is_named_so) and _is_smooth(rows[:, int(is_timed) :][:, :3]):
        return True
    return _has_matrices(rows) or _has_quaternions(rows)


def _is_clock(column: Floats) -> bool:
    ticks = np.diff(column)
    tick = np.median(ticks)
    is_steady = ticks.min() > 0 and np.mean(np.abs(ticks - tick) < tick / 2) > 0.8
    return bool(is_steady and tick >= _SHORTEST_TICK and not counts_rows(column))


def _is_smooth(positions: Floats) -> bool:
    """Whether they glide along two axes or more, where a row of points follows one."""
    steps = np.abs(np.diff(positions, axis=0))
    glides = (steps.mean(0) < positions.std(0) / 8) & (np.median(steps, 0) > 0)
    return bool(glides.sum() >= 2)


def _length_error(vectors: Floats) -> float:
    return float(np.abs(np.linalg.norm(vectors, axis=-1) - 1).mean())


def _has_matrices(rows: Floats) -> bool:
    """A 3x3, 3x4 or 4x4 matrix in each row, or one above the other."""
    if rows.shape[1] == 4:
        upper = rows[(rows != [0, 0, 0, 1]).any(1), :3]
        rows = upper[: len(upper) // 3 * 3].reshape(-1, 9)
    for width in (3, 4):
        for start in range(rows.shape[1] - 3 * width + 1 if len(rows) else 0):
            rotation = rows[:, start : start + 3 * width].reshape(-1, 3, width)[..., :3]
            if np.abs(rotation @ rotation.mT - np.eye(3)).mean() < _UNIT_TOLERANCE:
                return True
    return False


def _has_quaternions(rows: Floats) -> bool:
    for start in range(rows.shape[1] - 3 if rows.shape[1] >= 7 else 0):
        four = rows[:, start : start + 4]
        if (error := _length_error(four)) > _UNIT_TOLERANCE:
            continue
        # A normal beside a column of zeros has unit length too.
        needs_all = error < min(_length_error(four[:, :3]), _length_error(four[:, 1:])) / 2
        is_varied = len(np.unique(four, axis=0)) > len(four) / 2
        if is_varied and (needs_all or np.count_nonzero(four.any(0)) == 2):
            return True
    return False
