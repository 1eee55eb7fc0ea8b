"""Lines for the report's charts: the arrival rate by round, and a training run's measures."""

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bound3d_ray.arrays import Floats
from bound3d_ray.store.files import concurrently, list_files, read_bytes

_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 310, 10, 140  # of the axes, in a picture 320 by 175
_MOST_POINTS, _MOST_TICKS = 300, 6


class Chart(NamedTuple):
    title: str
    x_name: str
    line: list[tuple[float, float]]
    band: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def arrival_chart(rates: Sequence[list[float]]) -> Chart | None:
    """The median, between the 10th and 90th percentile. A scene that stops keeps its last rate."""
    if not (rates := [scene_rates for scene_rates in rates if scene_rates]):
        return None
    rounds = max(map(len, rates))
    table = 100 * np.array(
        [scene_rates + scene_rates[-1:] * (rounds - len(scene_rates)) for scene_rates in rates]
    )
    low, median, high = np.percentile(table, [10, 50, 90], axis=0)
    return _chart("Arrival rate by round", "round", np.arange(1, rounds + 1), median, low, high)


def training_charts(run: str) -> list[Chart]:
    measures: dict[str, dict[int, float]] = defaultdict(dict)
    paths = [entry.path for entry in list_files(f"{run}/tensorboard").values()]
    for data in concurrently(read_bytes, paths, run):
        for tag, step, value in _scalars(data):
            if np.isfinite(value) and not tag.startswith("validation/iou/"):  # those are a table
                measures[tag][step] = value
    return [
        _chart(
            tag.replace("/", ": ").replace("_", " "), "step", *np.array(sorted(series.items())).T
        )
        for tag, series in measures.items()
    ]


def _scalars(data: bytes) -> Iterator[tuple[str, int, float]]:
    """Each record is a length of 8 bytes, a checksum of 4, an event, and another checksum."""
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
    from tensorboardX.proto.event_pb2 import Event

    at = 0
    while at + 12 <= len(data):
        (length,) = struct.unpack_from("<Q", data, at)
        try:
            event = Event.FromString(data[at + 12 : at + 12 + length])
        except DecodeError:
            return
        yield from ((value.tag, event.step, value.simple_value) for value in event.summary.value)
        at += length + 16


def _chart(title: str, x_name: str, x: ArrayLike, *lines: ArrayLike) -> Chart:
    """`lines` is one, or one and the two edges of a band."""
    parts = np.array_split(np.array([x, *lines], float), min(np.size(x), _MOST_POINTS), 1)
    xs, *ys = np.array([part.mean(1) for part in parts]).T
    x_ticks = _ticks(xs[0], xs[-1], least=1)
    y_ticks = _ticks(min(float(np.min(ys)), 0), float(np.max(ys)), least=1e-9)

    def across(values: Floats) -> list[float]:
        return np.interp(values, x_ticks[[0, -1]], [_LEFT, _RIGHT]).round(1).tolist()

    def up(values: Floats) -> list[float]:
        return np.interp(values, y_ticks[[0, -1]], [_BOTTOM, _TOP]).round(1).tolist()

    line, *edges = (list(zip(across(xs), up(curve), strict=True)) for curve in ys)
    return Chart(
        title,
        x_name,
        line,
        edges[0] + edges[1][::-1] if edges else [],
        list(zip(across(x_ticks), (f"{tick:,.0f}" for tick in x_ticks), strict=True)),
        list(zip(up(y_ticks), (f"{tick:g}" for tick in y_ticks), strict=True)),
    )


def _ticks(low: float, high: float, least: float) -> Floats:
    """Round numbers that enclose the range."""
    rough = max((high - low or 1) / (_MOST_TICKS - 1), least)
    step = next(s for s in 10 ** np.floor(np.log10(rough)) * np.r_[1, 2, 5, 10] if s >= rough)
    first = np.floor(low / step)
    return step * np.arange(first, max(np.ceil(high / step), first + 1) + 1)
