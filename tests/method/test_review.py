"""The purity estimate, suggested clicks and doubtful clicks, against ground truth."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.method.boundaries.find import find_boundaries
from bound3d_ray.method.collection.features import describe_patches
from bound3d_ray.method.geometry.graph import build_graph
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.propagation.rounds import clicks_alone, propagate
from bound3d_ray.method.review.click_checks import TRAITS, click_traits, likelier_classes
from bound3d_ray.method.review.purity import pooled, scene_purity
from bound3d_ray.method.review.suggestions import suggest_clicks
from bound3d_ray.settings import RoundSettings, Settings
from bound3d_ray.synthetic.furniture import CLASSES
from bound3d_ray.synthetic.room import Room

DEFAULTS = Settings()


class Clicked:
    def __init__(self, seed):
        cloud, self.truth = Room(seed).scan(0.06)
        self.graph = build_graph(*cloud, DEFAULTS.cloud)
        self.boundaries = find_boundaries(self.graph, (), DEFAULTS)
        self.points = self.draw(Budget("per-object"))

    def draw(self, budget):
        return draw_clicks(budget, self.truth, self.graph.node_of_point >= 0, 0, "")

    def label(self, points, settings=DEFAULTS):
        classes = self.truth.segment[points].astype(np.int32)
        another_round = partial(ArrivalLedger(settings.rounds).report, "")
        return propagate(self.graph, self.boundaries, points, classes, settings, another_round)

    def right(self, points):
        return np.mean(self.label(np.unique(points)).label == self.truth.segment)


@pytest.fixture(scope="module")
def rooms():
    return [Clicked(seed) for seed in range(20, 24)]


def test_the_estimate_falls_with_the_true_purity(rooms):
    def both(settings, budget):
        scenes, right = [], []
        for room in rooms:
            labels = room.label(room.draw(budget), settings)
            given = labels.label >= 0
            scenes.append((scene_purity(labels), given.sum()))
            right.append((labels.label == room.truth.segment)[given])
        return pooled(scenes).purity, 100 * np.concatenate(right).mean()

    lax = replace(DEFAULTS, rounds=RoundSettings(boundary_threshold=0, core_threshold=0))
    (good, truly_good), (bad, truly_bad) = (
        both(DEFAULTS, Budget("per-object")),
        both(lax, Budget("count", 10)),
    )
    assert good == pytest.approx(truly_good, abs=3)
    assert truly_bad < truly_good - 8
    assert bad < good - 8


def test_scenes_pool_by_their_points_and_narrow_the_interval():
    assert pooled([(0.9, 300), (0.5, 100)]).purity == 80
    one, many = pooled([(0.9, 100)]), pooled([(0.9, 100)] * 50)
    assert one.low < many.low < many.purity < many.high < one.high
    assert pooled([(1.0, 5)]) == (100, 100, 100)
    assert pooled([]) is None


def test_suggestions_gain_more_than_random_clicks(rooms):
    random, suggested, by_chance = np.random.default_rng(0), 0, 0
    for room in rooms:
        few = room.points[::2]
        points, _, gain = suggest_clicks(room.graph, room.boundaries, room.label(few), 5)
        assert len({*points} - {*few}) == 5
        assert (np.diff(gain) <= 0).all()
        before = room.right(few)
        suggested += room.right(np.r_[few, points]) - before
        by_chance += (
            room.right(np.r_[few, random.integers(len(room.graph.points), size=5)]) - before
        )
    assert suggested > 1.5 * by_chance > 0


def test_suggestions_start_from_no_click_and_end_with_all(rooms):
    room = rooms[0]
    everything = np.arange(len(room.graph.points))
    none, full = (
        clicks_alone(room.graph, room.boundaries, points, room.truth.segment[points])
        for points in (everything[:0], everything)
    )
    first = suggest_clicks(room.graph, room.boundaries, none, 6).points
    assert len(set(room.truth.instance[first])) == 6
    assert not len(suggest_clicks(room.graph, room.boundaries, full, 6).points)


def test_a_ceiling_clicked_as_a_wall_is_flagged(rooms):
    traits = np.vstack(
        [
            click_traits(
                room.graph,
                room.boundaries,
                describe_patches(room.graph, room.boundaries),
                room.points,
            )
            for room in rooms
        ]
    )
    names = [CLASSES[index] for room in rooms for index in room.truth.segment[room.points]]
    assert len(likelier_classes(traits, names)) <= 0.03 * len(names)
    names[wrong := names.index("ceiling")] = "wall"
    assert likelier_classes(traits, names)[wrong] == "ceiling"
    assert wrong not in likelier_classes(traits, names, first=wrong + 1)


def test_many_clicks_are_judged_by_a_sample():
    traits = np.random.default_rng(0).integers(20, size=(9000, TRAITS), dtype=np.uint8)
    traits[::2, 0] += 200
    names = ["high", "low"] * 4500
    names[5000], names[8001] = "low", "high"
    assert likelier_classes(traits, names) == {5000: "high", 8001: "low"}
