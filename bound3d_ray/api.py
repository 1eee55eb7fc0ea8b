"""The method on arrays in memory, with no Ray and no files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.boundaries.edges import find_edges
from bound3d_ray.boundaries.find import find_boundaries
from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_table import Click
from bound3d_ray.geometry.graph import build_graph
from bound3d_ray.labelling.placement import PlacedClicks, place_clicks
from bound3d_ray.propagation.ledger import ArrivalLedger
from bound3d_ray.propagation.rounds import propagate
from bound3d_ray.review.purity import scene_purity
from bound3d_ray.review.suggestions import suggest_clicks
from bound3d_ray.scene import UNLABELLED, Labels, Pinhole, View, checked_cloud
from bound3d_ray.settings import Settings

__all__ = [
    "UNLABELLED",
    "InputError",
    "LabelledCloud",
    "Pinhole",
    "PreparedCloud",
    "Settings",
    "View",
]

_DEFAULTS = Settings()


@dataclass(frozen=True)
class LabelledCloud:
    classes: list[str]  # those clicked, sorted
    label: Ints  # (N,) indices into `classes`, or UNLABELLED
    confidence: Floats  # (N,)
    arrival_rates: list[float]  # one for each round
    left_out: dict[int, str]  # why a click was not used, by its place among the clicks
    estimated_purity: float = 1.0  # the expected share of right labels, if the clicks are right


class PreparedCloud:
    """A cloud with its boundaries found, ready to be labelled from any number of sets of clicks."""

    def __init__(
        self,
        coord: ArrayLike,
        colour: ArrayLike | None = None,
        views: Iterable[View] = (),
        settings: Settings = _DEFAULTS,
    ) -> None:
        """`coord` is (N, 3) in metres with z up; `colour` is (N, 3) RGB bytes."""
        self._settings = settings
        self._graph = build_graph(*checked_cloud(coord, colour), settings.cloud)
        edges = (find_edges(view, settings.views) for view in views)
        self._boundaries = find_boundaries(self._graph, edges, settings)

    def label(self, clicks: ArrayLike, classes: Sequence[str]) -> LabelledCloud:
        """`clicks` are positions (K, 3) or row numbers (K,); `classes` names each one's class."""
        labels, placed, left_out = self._spread(clicks, classes)
        purity = scene_purity(labels, self._boundaries)
        return LabelledCloud(
            placed.classes, labels.label, labels.confidence, labels.arrival_rates, left_out, purity
        )

    def suggest(self, clicks: ArrayLike, classes: Sequence[str], count: int = 10) -> Ints:
        """The rows where one more click would help most, best first."""
        labels = self._spread(clicks, classes)[0]
        return suggest_clicks(self._graph, self._boundaries, labels, count).points

    def _spread(
        self, clicks: ArrayLike, classes: Sequence[str]
    ) -> tuple[Labels, PlacedClicks, dict[int, str]]:
        places = np.asarray(clicks)
        by_row = places.shape == (len(classes),) and places.dtype.kind in "iu"
        if not by_row and places.shape != (len(classes), 3):
            raise InputError("each class name needs one click: a position or a whole row number")
        given = [
            Click(n, name, point=int(place)) if by_row else Click(n, name, position=tuple(place))
            for n, (place, name) in enumerate(zip(places, map(str, classes), strict=True))
        ]
        placed, left_out = place_clicks(self._graph, given, self._settings.clicks.snap_distance)
        if not len(placed.points):
            raise InputError(f"no usable click: {next(iter(left_out.values()), 'none was given')}")
        another_round = partial(ArrivalLedger(self._settings.rounds).report, "")
        labels = propagate(
            self._graph,
            self._boundaries,
            placed.points,
            placed.labels,
            self._settings,
            another_round,
        )
        return labels, placed, left_out
