"""Annotated rooms in memory, for benchmarks that label each of them many times."""

from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from scipy import sparse

from benchmarks.common import data_folder
from bound3d_ray.annotation.click_book import ClickBook
from bound3d_ray.annotation.live_scene import LiveScene
from bound3d_ray.clicks.budgets import draw_clicks, parse_budget
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import choose_scans
from bound3d_ray.formats.truth import find_truth, read_truth
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.features import PatchDescription, describe_patches
from bound3d_ray.method.collection.judge import Knowledge
from bound3d_ray.method.collection.scorer import Scorer
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.propagation.rounds import propagate
from bound3d_ray.scene import Cloud, Labels, Truth
from bound3d_ray.settings import FillSettings, Settings

DEFAULTS = Settings()
_WITHOUT_SCORER = Settings(fill=FillSettings(enabled=False))  # it may be about to be fitted


@dataclass(frozen=True)
class Room:
    name: str
    classes: list[str]
    cloud: Cloud
    graph: Graph
    boundaries: Boundaries
    truth: Truth
    points: np.ndarray  # the given clicks
    answers: np.ndarray  # and their classes

    @cached_property
    def patches(self) -> PatchDescription:
        return describe_patches(self.graph, self.boundaries)

    def points_by_patch(self, segment: np.ndarray) -> sparse.csr_array:
        """(P, classes + 1): how many points of each class a patch holds; unannotated first."""
        patch = self.graph.at_points(self.boundaries.patch_of, -1)
        cells = patch[patch >= 0], segment[patch >= 0] + 1
        return sparse.csr_array((np.ones(len(cells[0]), np.float32), cells))

    def draw(self, budget: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
        usable = self.graph.node_of_point >= 0
        points = draw_clicks(parse_budget(budget), self.truth, usable, seed, self.name)
        return points, self.truth.segment[points]

    def label(
        self, points, answers, settings: Settings = DEFAULTS, scorer: Scorer | None = None
    ) -> Labels:
        points, first = np.unique(points, return_index=True)
        another_round = partial(ArrivalLedger(settings.rounds).report, "")
        answers = answers[first].astype(np.int32)
        scene = self.graph, self.boundaries, points, answers, settings
        return propagate(*scene, another_round, knowledge=Knowledge(None, self.patches, scorer))


@cache
def rooms_of(name: str) -> list[Room]:
    folder = data_folder() / name
    scans, names = choose_scans(f"{folder}/scans", None)
    classes, truths = read_classes(f"{folder}/classes.txt"), find_truth(f"{folder}/truth")
    book, rooms = ClickBook(f"{folder}/clicks", scans, names, classes), []
    for scene, scan in scans.items():
        live = LiveScene(scan, book.clicks(scene), _WITHOUT_SCORER)
        points, labels, clicked = live.placed
        truth = read_truth(truths[scene], len(live.graph.points), classes)
        answers = np.array([*map(classes.index, clicked)])[labels]
        rooms.append(
            Room(scene, classes, live.cloud, live.graph, live.boundaries, truth, points, answers)
        )
    return rooms
