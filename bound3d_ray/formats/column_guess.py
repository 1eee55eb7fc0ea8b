"""What the columns of a table mean, judged by their values where no header names them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Floats
from bound3d_ray.formats.colours import RGB
from bound3d_ray.formats.fields import Fields

_SAMPLE_ROWS = 2000
_MOST_COUNTERS = 2  # a scanner's row and column
_EARLIEST_TIME = 1e8  # seconds since an epoch; no position is as large
_MOST_UNEVEN = 0.5  # for columns that nothing else marks as colour
_CLEARLY_LESS = 0.7  # uneven, for colour to be elsewhere than in its usual place


class GuessedFields(dict[str, NDArray[Any]]):
    """Fields in the file's order, whose names were guessed."""


def guessed_fields(rows: NDArray[Any], intensity_first: bool = False) -> Fields:
    """Perhaps counters, then x y z, then intensity, colour and normals, then label and instance."""
    first = _first_position(rows)
    sample, width = _sample(rows, first), rows.shape[1]
    names = [f"column{number + 1}" for number in range(width)]
    names[first : first + 3] = "xyz"
    free = list(range(first + 3, width))

    def claim(start: int | None, triple: tuple[str, ...]) -> None:
        if start is not None:
            names[start : start + 3] = triple
            free[:] = [column for column in free if not start <= column < start + 3]

    claim(_normals(sample, free), ("nx", "ny", "nz"))
    starts = _triples(free)
    colour = _colour(sample, starts[1:2] + starts if intensity_first else starts)
    claim(colour, RGB)
    last_named = max(set(range(width)) - set(free))
    if free and (intensity_first or free[0] < last_named or _is_intensity(sample, free[0], colour)):
        names[free.pop(0)] = "intensity"
    rest = [column for column in free if column > last_named]
    if _is_whole(sample[:, rest]):
        for column, name in zip(rest, ("label", "instance"), strict=False):
            names[column] = name
    return GuessedFields(zip(names, rows.T, strict=True))


def find_colour(rows: NDArray[Any], unnamed: list[int]) -> int | None:
    """The first of three of those columns that plainly are colours."""
    sample = _sample(rows, 0)
    starts = [start for start in _triples(unnamed) if _varies_together(sample[:, start:][:, :3])]
    return _colour(sample, starts)


def counts_rows(column: NDArray[Any]) -> bool:
    return len(column) > 1 and bool((np.diff(column[:_SAMPLE_ROWS]) == 1).all())


def _sample(rows: NDArray[Any], first: int) -> Floats:
    """Without the rows that have no position, since their other values are fillers too."""
    sample = rows[:: len(rows) // _SAMPLE_ROWS + 1].astype(float)
    sample = np.nan_to_num(sample, posinf=0, neginf=0).clip(-1e12, 1e12)
    is_placed = sample[:, first : first + 3].any(1)
    return sample[is_placed] if is_placed.any() else sample


def _first_position(rows: NDArray[Any]) -> int:
    sample = _sample(rows[:, : 3 + _MOST_COUNTERS], 0)
    for first in range(1, min(_MOST_COUNTERS, rows.shape[1] - 3) + 1):
        before = sample[:, first - 1]
        if not (_is_whole(before) or before.min() > _EARLIEST_TIME):
            break
        if not any(map(_is_whole, sample[:, first : first + 3].T)):
            return first
    return int(rows.shape[1] > 3 and counts_rows(rows[:, 0]))


def _is_whole(values: Floats) -> bool:
    return bool((values == np.rint(values)).all())


def _triples(columns: list[int]) -> list[int]:
    return [start for start in columns if start + 1 in columns and start + 2 in columns]


def _normals(sample: Floats, free: list[int]) -> int | None:
    def unit_share(start: int) -> float:
        triple = sample[:, start : start + 3]
        tolerance = 0.02 if triple.min() < 0 else 0.002  # a grey from 0 to 1 may be near unit
        return float(np.mean(np.abs(np.linalg.norm(triple, axis=1) - 1) < tolerance))

    best = max(_triples(free), key=unit_share, default=None)
    return best if best is not None and unit_share(best) > 0.5 else None


def _colour(sample: Floats, starts: Iterable[int]) -> int | None:
    """`starts` has the usual place first."""
    best, least = None, np.inf
    for start in starts:
        triple = sample[:, start : start + 3]
        low, high = np.sort(triple, None)[[triple.size // 100, -1 - triple.size // 100]]
        uneven = _unevenness(triple.clip(low, high))
        is_usual = high < 2 or np.mean(triple == np.rint(triple)) > 0.99
        if low >= 0 and high <= 65535 and (is_usual or uneven < _MOST_UNEVEN):
            best, least = (start, uneven) if uneven < _CLEARLY_LESS * least else (best, least)
    return best


def _unevenness(triple: Floats) -> float:
    """Small for colours: their channels share a scale, and green lies between red and blue."""
    tops = triple.max(0)
    if tops.min() <= tops.max() / 8:
        return 10
    return float(np.abs(triple @ [1, -2, 1]).mean() / np.abs(triple).mean())


def _varies_together(triple: Floats) -> bool:
    is_varied = all(len(np.unique(channel)) > 16 for channel in triple.T)
    return is_varied and np.corrcoef(triple.T).min() > 0.3 and _unevenness(triple) < _MOST_UNEVEN


def _is_intensity(sample: Floats, column: int, colour: int | None) -> bool:
    """Rather than a label, which has few values, all small, and does not follow brightness."""
    values = sample[:, column]
    if not _is_whole(values) or len(np.unique(values)) < 32:
        return not _is_whole(values)
    if values.min() < -1 or np.median(values) > 1000:
        return True
    brightness = np.zeros(1) if colour is None else sample[:, colour : colour + 3].sum(1)
    return bool(np.ptp(brightness) and np.corrcoef(values, brightness)[0, 1] > 0.7)
