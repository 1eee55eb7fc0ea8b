"""One scene in memory, labelled again after each click by the steps that `label` takes."""

import numpy as np

from bound3d_ray.clicks.kinds import GivenClicks, views_in
from bound3d_ray.clicks.on_scan import place_on_scan
from bound3d_ray.clicks.placement import PlacedClicks, place_clicks
from bound3d_ray.cluster.executor import ON_CPU
from bound3d_ray.errors import InputError, naming
from bound3d_ray.formats.click_table import Click
from bound3d_ray.formats.scans import Scan
from bound3d_ray.method.collection.class_model import ClassModel
from bound3d_ray.method.collection.features import describe_patches
from bound3d_ray.method.corrections import corrected
from bound3d_ray.method.prepared import prepare_scene
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.pipelines.prediction.predictor import Predictor
from bound3d_ray.scans.loading import ScanLoader
from bound3d_ray.scans.views import choose_views, find_batch_edges
from bound3d_ray.scene import Labels
from bound3d_ray.settings import Settings


class LiveScene:
    def __init__(
        self,
        scan: Scan,
        clicks: GivenClicks,
        settings: Settings,
        model: ClassModel | None = None,
        predictor: Predictor | None = None,
    ) -> None:
        self._predictor = predictor
        self.starts_from_model = True  # where it has no clicks yet
        self.name, self._scan, self._settings, self._model = scan.name, scan, settings, model
        self._load(clicks)
        self.relabel(clicks)

    def _load(self, clicks: GivenClicks) -> None:
        scan, settings, self._clicked_views = self._scan, self._settings, views_in(clicks)
        views = (
            choose_views(scan, settings.views, self._clicked_views) if scan.frame_files else None
        )
        has_frames = views and views.capture.frames
        batches = [find_batch_edges(views.whole(), settings.views)] if views and has_frames else []
        loaded = ScanLoader(scan, views, batches, settings, Stopwatch()).load()
        edges = loaded.edges if views and views.shape_boundaries else []
        with naming(scan.path):
            self.graph, self.boundaries = self._prepared = prepare_scene(
                loaded.nodes, edges, settings
            )
        self.patches = describe_patches(self.graph, self.boundaries)
        self.cloud, self._loaded, self._views = loaded.cloud, loaded._replace(edges=[]), views
        self._start: tuple[Labels, list[str]] | None = None
        self._lifted: dict[object, int | None] = {}

    def relabel(self, given: GivenClicks) -> None:
        if views_in(given) != self._clicked_views:  # a clicked frame is a keyframe
            self._load(given)
        self.given = given
        located = [placed for placed in map(self._located, given.clicks) if placed]
        snap_distance = self._settings.clicks.snap_distance
        self.placed, left_out = place_clicks(self.graph, located, snap_distance, self._loaded.rows)
        self._usable = [click for click in located if click.line not in left_out]
        self.left_out = len(given.clicks) - len(self._usable)
        points, labels, names = self.placed
        is_fresh = self.starts_from_model and not given.clicks
        self.corrects = bool(self._predictor or self._model) and (is_fresh or given.corrects)
        if self.corrects or self._predictor:
            start = self._model_labels()
            self.labels, names = corrected(
                self._prepared, start, self.placed, self._settings, self.patches
            )
            self.placed = PlacedClicks(points, self.labels.label[points], names)
            return
        unseen = self._model.for_scene(self.name, names) if self._model else None
        self.labels = self._prepared.label(
            points, labels, self._settings, model=unseen, patches=self.patches
        )

    def _model_labels(self) -> tuple[Labels, list[str]]:
        scene, model = self._prepared, self._model
        with naming(self._scan.path):
            if not self._start and self._predictor:
                self._start = self._predictor.segment(scene, self.cloud.has_colour(), ON_CPU)[2:]
            elif not self._start and model:
                self._start = scene.label_unclicked(model, self.name, self._settings), model.classes
        assert self._start
        return self._start

    def can_choose_start(self) -> bool:
        return bool(self._model and not (self._predictor or self.given.clicks))

    def class_at(self, point: int) -> str | None:
        return self.placed.classes[label] if (label := self.labels.label[point]) >= 0 else None

    def coverage(self) -> float:
        return 100 * float(np.mean(self.labels.label >= 0))

    def _located(self, click: Click) -> Click | None:
        """In metres with z up. Lifting a pixel reads its frame, so that is done once."""
        if not click.label:
            return None
        if click.position:
            x, y, z = self._loaded.axes.upright(np.array([click.position]))[0]
            return click._replace(position=(x, y, z))
        if click.pixel and click.pixel not in self._lifted:
            alone = GivenClicks("", [click])
            try:
                placed = place_on_scan(alone, self.name, self._loaded, self._views, self._settings)
                self._lifted[click.pixel] = int(placed[0].points[0])
            except InputError:
                self._lifted[click.pixel] = None
        point = self._lifted.get(click.pixel, click.point)
        if click.pixel and point is not None:
            x, y, z = self.graph.points[point] + self.graph.origin
            return Click(click.line, click.label, (x, y, z))
        return None if point is None else Click(click.line, click.label, point=point)

    def click_at(self, point: int, label: str) -> Click:
        """In the scan's own units and axes, with no more digits than the scan has."""
        x, y, z = (float(str(value)) for value in self.cloud.coord[point])
        return Click(0, label, (x, y, z), point if point < self._loaded.rows else None)

    def point_at(self, position: list[float]) -> int | None:
        """The point that a click at this position, in the scan's own frame, would be put on."""
        x, y, z = self._loaded.axes.upright(np.array([position]))[0]
        click = Click(0, "", (x, y, z))
        points = place_clicks(self.graph, [click], self._settings.clicks.snap_distance)[0].points
        return int(points[0]) if len(points) else None

    def given_at(self, point: int) -> Click:
        """The click, as its file has it, that was placed on this point."""

        def distance(click: Click) -> float:
            if click.position is None:
                return 0 if click.point == point else np.inf
            return float(
                np.linalg.norm(self.graph.points[point] + self.graph.origin - click.position)
            )

        line = min(self._usable, key=distance).line
        return next(click for click in self.given.clicks if click.line == line)
