"""The method on arrays in memory, with no Ray and no files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.clicks.placement import PlacedClicks, place_clicks
from bound3d_ray.errors import InputError
from bound3d_ray.formats.click_table import Click
from bound3d_ray.method.boundaries.edges import find_edges
from bound3d_ray.method.collection.class_model import ClassModel
from bound3d_ray.method.objects.find import find_objects
from bound3d_ray.method.prepared import PreparedScene, prepare_cloud
from bound3d_ray.method.review.purity import scene_purity
from bound3d_ray.method.unwanted import without_unwanted
from bound3d_ray.scene import NONE, UNLABELLED, Labels, View, as_bytes, checked_cloud
from bound3d_ray.settings import Settings

_DEFAULTS = Settings()


@dataclass(frozen=True)
class LabelledCloud:
    classes: list[Any]  # the `class_list`, or else the names that were clicked, sorted
    label: Ints  # (N,) indices into `classes`, or UNLABELLED
    confidence: Floats  # (N,)
    arrival_rates: list[float]  # one for each round
    left_out: dict[int, str]  # why a click was not used, by its place among the clicks
    estimated_purity: float | None  # the expected share of right labels; None for dense clicks
    unwanted: Bools  # (N,) the points that have no label since they belong to `none`
    object: Ints  # (N,) a number for each object, or UNLABELLED


class PreparedCloud:
    """A cloud with its boundaries found, ready to be labelled from any number of sets of clicks."""

    def __init__(
        self,
        coord: ArrayLike,
        colour: ArrayLike | None = None,
        views: Iterable[View] = (),
        settings: Settings = _DEFAULTS,
        model: ClassModel | None = None,
        scene: str = "",
    ) -> None:
        """`coord` is (N, 3) in metres with z up; `colour` is (N, 3) RGB, up to 255 or 1.

        `scene` is its name in the `model`'s collection, so that the model does not judge by heart.
        """
        self._settings, self._model, self._scene = settings, model, scene
        edges = (
            find_edges(view._replace(colour=as_bytes(view.colour)), settings.views)
            for view in views
        )
        self._prepared = prepare_cloud(checked_cloud(coord, colour), settings, edges)

    def label(
        self,
        clicks: ArrayLike,
        classes: Sequence[str | int],
        class_list: Sequence[str | int] | None = None,
    ) -> LabelledCloud:
        """`clicks` are positions (K, 3) or row numbers (K,); `classes` gives each one's class.

        With the same `class_list`, an index means the same in every room.
        """
        if class_list is not None:
            classes = _as_listed(classes, class_list)
        labels, placed, left_out = self._spread(clicks, classes)
        return _labelled(self._prepared, labels, placed.classes, class_list, left_out)

    def label_without_clicks(self) -> LabelledCloud:
        """The class model's labels, where it is sure."""
        if not self._model:
            raise InputError("a cloud without clicks needs a `model`; see `load_class_model`")
        labels = self._prepared.label_unclicked(self._model, self._scene, self._settings)
        return _labelled(self._prepared, labels, self._model.classes, None, {})

    def suggest(self, clicks: ArrayLike, classes: Sequence[str | int], count: int = 10) -> Ints:
        """The rows where one more click would help most, best first."""
        labels = self._spread(clicks, classes)[0]
        from bound3d_ray.method.review.suggestions import suggest_clicks  # SciPy is slow to import

        return suggest_clicks(*self._prepared, labels, count).points

    def _spread(
        self, clicks: ArrayLike, classes: Sequence[str | int]
    ) -> tuple[Labels, PlacedClicks, dict[int, str]]:
        places = np.asarray(clicks)
        by_row = places.shape == (len(classes),) and places.dtype.kind in "iu"
        if not by_row and places.shape != (len(classes), 3):
            raise InputError("each class name needs one click: a position or a whole row number")
        given = [
            Click(n, name, point=int(place)) if by_row else Click(n, name, position=tuple(place))
            for n, (place, name) in enumerate(zip(places, map(str, classes), strict=True))
        ]
        placed, left_out = place_clicks(
            self._prepared.graph, given, self._settings.clicks.snap_distance
        )
        if not len(placed.points):
            raise InputError(f"no usable click: {next(iter(left_out.values()), 'none was given')}")
        unseen = self._model.for_scene(self._scene, placed.classes) if self._model else None
        labels = self._prepared.label(placed.points, placed.labels, self._settings, model=unseen)
        return labels, placed, left_out


def _labelled(
    scene: PreparedScene,
    labels: Labels,
    names: list[str],
    class_list: Sequence[str | int] | None,
    left_out: dict[int, str],
) -> LabelledCloud:
    classes = [name for name in names if name != NONE] if class_list is None else list(class_list)
    index = {str(name): number for number, name in enumerate(classes)}
    labels, is_unwanted = without_unwanted(labels, [] if NONE in index else names)
    label = np.array([*(index.get(name, UNLABELLED) for name in names), UNLABELLED], np.int32)
    rates, purity = labels.arrival_rates, scene_purity(labels)
    return LabelledCloud(
        classes,
        label[labels.label],
        labels.confidence,
        rates,
        left_out,
        purity,
        is_unwanted,
        find_objects(*scene, labels),
    )


def _as_listed(classes: Sequence[str | int], class_list: Sequence[str | int]) -> list[str]:
    """Beside a list of names, a number is an index into it."""
    names = [*map(str, class_list)]
    if len(set(names)) < len(names):
        raise InputError("class_list holds a class twice")
    known = {name: name for name in (*names, NONE)}
    if all(isinstance(name, str) for name in class_list):
        known = {str(index): name for index, name in enumerate(names)} | known
    if unknown := [name for name in map(str, classes) if name not in known]:
        raise InputError(f"the class {unknown[0]!r} is not in class_list")
    return [known[str(name)] for name in classes]
