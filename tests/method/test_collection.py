"""The class model, and the labels that it helps or gives, on generated rooms."""

import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bound3d_ray.clicks.budgets import Budget, draw_clicks
from bound3d_ray.errors import InputError
from bound3d_ray.method.boundaries.find import find_boundaries
from bound3d_ray.method.collection import judge
from bound3d_ray.method.collection.class_model import ClassModel, fit_class_model
from bound3d_ray.method.collection.examples import Examples, collect_examples
from bound3d_ray.method.collection.features import FEATURES, describe_patches
from bound3d_ray.method.collection.judge import Knowledge
from bound3d_ray.method.collection.scorer import shipped_scorer
from bound3d_ray.method.geometry.graph import build_graph
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.propagation.regions import trusted
from bound3d_ray.method.propagation.rounds import clicks_alone, propagate
from bound3d_ray.method.propagation.unclicked import label_unclicked
from bound3d_ray.method.review.purity import scene_purity
from bound3d_ray.scene import UNLABELLED, Origin
from bound3d_ray.settings import Settings
from bound3d_ray.synthetic.building import sample_building
from bound3d_ray.synthetic.furniture import CLASSES
from tests.shapes import sheet

DEFAULTS = Settings()


def prepared(coord, colour=None):
    graph = build_graph(coord, colour, DEFAULTS.cloud)
    return graph, find_boundaries(graph, (), DEFAULTS)


class Room:
    def __init__(self, seed):
        cloud, truth = sample_building(1, 0.05, seed)
        self.name, self.scene = f"room{seed}", prepared(*cloud)
        self.truth = np.array([*CLASSES, ""])[truth.segment]
        usable = np.ones(len(self.truth), bool)
        self.points = draw_clicks(Budget("per-object"), truth, usable, 0, "")

    def label(self, model=None, points=None, names=None):
        """The labels, and the classes that they index."""
        points = self.points if points is None else points
        classes, numbers = np.unique(
            self.truth[points] if names is None else names, return_inverse=True
        )
        knowledge = Knowledge(model and model.for_scene(self.name, classes.tolist()))
        another_round = partial(ArrivalLedger(DEFAULTS.rounds).report, "")
        clicks = points, numbers.astype(np.int32)
        labels = propagate(*self.scene, *clicks, DEFAULTS, another_round, knowledge=knowledge)
        return labels, classes.tolist()

    def unclicked(self, model, everywhere=False):
        knowledge = Knowledge(model.for_scene(self.name))
        return label_unclicked(*self.scene, DEFAULTS, knowledge, everywhere), model.classes

    def coverage_and_purity(self, labels, classes):
        judged = (labels.label != UNLABELLED) & (self.truth != "")
        right = np.array(classes)[labels.label] == self.truth
        return judged.sum() / (self.truth != "").sum(), right[judged].mean()


@pytest.fixture(scope="module")
def rooms():
    return [Room(seed) for seed in range(5)]


@pytest.fixture(scope="module")
def examples(rooms):
    """Of all rooms but the last."""
    return {room.name: collect_examples(*room.scene, *room.label(), 0) for room in rooms[:-1]}


@pytest.fixture(scope="module")
def model(examples):
    return fit_class_model(examples, 0)


def test_a_room_without_clicks_is_labelled_where_the_model_is_sure(rooms, model):
    labels, classes = rooms[-1].unclicked(model)
    coverage, purity = rooms[-1].coverage_and_purity(labels, classes)
    assert coverage > 0.9
    assert purity > 0.98
    assert scene_purity(labels) == pytest.approx(purity, abs=0.03)
    assert ((labels.origin == Origin.COLLECTION) == (labels.label != UNLABELLED)).all()
    assert (labels.label[rooms[-1].truth == ""] != UNLABELLED).mean() < 0.3


def test_a_prediction_labels_every_point_and_keeps_the_sure_labels(rooms, model):
    sure, everywhere = (rooms[-1].unclicked(model, flag)[0].label for flag in (False, True))
    assert (sure == UNLABELLED).any()
    assert (everywhere != UNLABELLED).all()
    assert (everywhere == sure)[sure != UNLABELLED].all()


def test_one_scene_suffices_for_others_but_never_judges_itself(rooms, examples):
    lone = fit_class_model({"room0": examples["room0"]}, 0)
    assert lone.for_scene("room0") is None
    assert rooms[1].coverage_and_purity(*rooms[1].unclicked(lone, True))[1] > 0.9


def test_a_wrong_click_spreads_less_against_the_model(rooms, model):
    room = rooms[-1]
    names, chairs = room.truth[room.points], room.truth == "chair"
    names[np.flatnonzero(names == "chair")[0]] = "sofa"
    alone, helped = (
        (labels.label[chairs] == classes.index("sofa")).mean()
        for labels, classes in (room.label(asked, names=names) for asked in (None, model))
    )
    assert helped < alone / 2


def test_a_clicked_scene_gets_only_its_own_classes_also_unknown_ones(rooms, model):
    room = rooms[-1]
    points = room.points[room.truth[room.points] != "sofa"]
    names = ["altar" if name == "table" else name for name in room.truth[points]]
    labels, classes = room.label(model, points, names)
    assert labels.label.max() == len(classes) - 1
    assert (labels.label[room.truth == "table"] == classes.index("altar")).mean() > 0.4
    assert (labels.label[room.truth == "sofa"] != UNLABELLED).mean() < 0.1


def test_a_collection_whose_names_disagree_is_not_believed(rooms, examples, model):
    shifted = {
        name: scene._replace(classes=np.roll(scene.classes, number + 1).tolist())
        for number, (name, scene) in enumerate(examples.items())
    }
    confused, room = fit_class_model(shifted, 0), rooms[-1]
    assert confused.accuracy < 0.1 < 0.6 < model.accuracy
    alone, misled = (room.coverage_and_purity(*room.label(asked)) for asked in (None, confused))
    assert misled[0] > alone[0] - 0.05
    assert misled[1] > alone[1] - 0.01


def test_a_scene_is_judged_by_trees_that_have_not_seen_it(examples):
    first = examples["room0"]
    renamed = first._replace(classes=[f"only here {name}" for name in first.classes])
    model = fit_class_model(examples | {"room0": renamed}, 0)
    secret = [model.classes.index(name) for name in renamed.classes]
    for scene, has_seen in ("room0", False), ("room1", True), ("new", True):
        votes = model.for_scene(scene).votes(first.features)[0]
        assert np.isin(votes.label, secret).any() == has_seen


def test_a_point_has_a_label_just_if_it_reaches_its_threshold(rooms, model):
    room = rooms[-1]
    for labels, _ in (room.label(model, room.points[::3]), room.unclicked(model)):
        reaches = trusted(labels.confidence, np.isfinite(labels.boundary_distance), DEFAULTS.rounds)
        assert 0 < reaches.mean() < 1
        np.testing.assert_array_equal(reaches, labels.label != UNLABELLED)


def test_judging_in_small_blocks_changes_nothing(rooms, model, monkeypatch):
    whole = rooms[-1].label(model)[0]
    monkeypatch.setattr(judge, "_BLOCK", 7)
    np.testing.assert_equal(rooms[-1].label(model)[0], whole)


def test_the_fit_follows_the_seed_and_not_the_order(examples, model):
    backward = pickle.loads(pickle.dumps(dict(reversed(examples.items()))))
    np.testing.assert_equal(fit_class_model(backward, 0).to_arrays(), model.to_arrays())
    assert not np.array_equal(fit_class_model(examples, 2**31).forest.nodes, model.forest.nodes)


def test_a_stored_model_gives_the_same_labels(rooms, model):
    stored = ClassModel.from_arrays(model.classes, model.scenes, model.to_arrays())
    np.testing.assert_equal(rooms[0].label(stored), rooms[0].label(model))


def with_node(column, value):
    def damage(nodes):
        nodes[0, column] = value
        return nodes

    return damage


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("version", lambda version: version + 1),
        ("nodes", with_node(1, 0)),  # never reaches a leaf
        ("nodes", with_node(1, -1)),
        ("nodes", with_node(1, 2**31 - 1)),
        ("nodes", with_node(0, FEATURES << 8)),
        ("nodes", with_node(0, len(CLASSES) + 1 << 16)),
        ("nodes", with_node(0, -1 << 16)),
        ("nodes", lambda nodes: nodes[:-1]),
        ("nodes", lambda nodes: nodes[:, :1]),
        ("nodes", lambda nodes: nodes.astype(np.float32)),
        ("roots", lambda roots: roots - 1),
        ("roots", lambda roots: roots + 10**8),
        ("roots", lambda roots: roots[:, :0]),
        ("roots", np.ravel),
        ("trust", lambda trust: trust[:, 1:]),
        ("trust", lambda trust: trust * np.nan),
        ("accuracy", None),
        ("nodes", None),
    ],
)
def test_damaged_arrays_are_refused(model, name, damage):
    arrays = model.to_arrays()
    original = arrays.pop(name)
    if damage:
        arrays[name] = damage(original.copy())
    with pytest.raises(InputError, match="class model"):
        ClassModel.from_arrays(model.classes, model.scenes, arrays)


def test_hundreds_of_classes_are_told_apart():
    random, classes = np.random.default_rng(0), [f"class{number:03}" for number in range(300)]
    looks = random.integers(20, 236, (len(classes), FEATURES))
    label = np.tile(np.arange(len(classes), dtype=np.int32), 5)

    def scene():
        features = (looks[label] + random.integers(-20, 20, looks[label].shape)).astype(np.uint8)
        return Examples(classes, features, label, np.ones(len(label), np.float32), features, label)

    model = fit_class_model({"a": scene(), "b": scene()}, 0)
    assert (model.for_scene("c").votes(scene().features)[0].label[:, 0] == label).mean() > 0.99


def test_examples_are_bounded_and_come_from_full_supervision_too(rooms):
    room = rooms[0]
    known = np.flatnonzero(room.truth != "")
    classes, numbers = np.unique(room.truth[known], return_inverse=True)
    labels = clicks_alone(*room.scene, known, numbers)
    examples = collect_examples(*room.scene, labels, classes.tolist(), 0)
    assert len(pickle.dumps(examples)) < 400_000
    model = fit_class_model({room.name: examples}, 0)
    assert rooms[1].coverage_and_purity(*rooms[1].unclicked(model, True))[1] > 0.95


@given(st.integers(0, 2**32), st.integers(30, 300), st.sampled_from([0.0, 0.3, 2.0]))
def test_degenerate_clouds_can_teach_and_be_predicted(model, seed, count, width):
    random = np.random.default_rng(seed)
    line = np.linspace([0, 0, 0], [1, 0, 0], 500)
    scene = prepared(np.vstack([line, random.uniform(0, [1, width, width], (count, 3))]))
    labels = clicks_alone(*scene, np.array([0]), np.array([0]))
    taught = fit_class_model({"other": collect_examples(*scene, labels, ["a"], 0)}, 0)
    for asked in (model, taught):
        found = label_unclicked(*scene, DEFAULTS, Knowledge(asked.for_scene("")), True)
        assert (found.label != UNLABELLED).all()
        assert ((found.confidence >= 0) & (found.confidence <= 1)).all()


def test_heights_are_taken_from_each_storeys_floor():
    (coord, colour), truth = sample_building(1, 0.06)
    graph, boundaries = prepared(np.vstack([coord, coord + (0, 0, 2.9)]), np.tile(colour, (2, 1)))
    height = graph.at_points(describe_patches(graph, boundaries).height[boundaries.patch_of], 0)
    for name, expected in ("floor", 0), ("ceiling", 2.6), ("door", 1.02):
        for storey in np.split(height, 2):
            on_it = truth.segment == CLASSES.index(name)
            assert storey[on_it].mean() == pytest.approx(expected, abs=0.1)


def test_heights_follow_a_ramp():
    ramp = sheet((0, 0, 0), (16, 0, 1.6), (0, 2, 0), 0.05)
    wall = sheet((0, 0, 0), (16, 0, 1.6), (0, 0, 2.5), 0.05)
    shelf = sheet((14, 0.5, 2.2), (0.5, 0, 0), (0, 0.5, 0), 0.05)
    graph, boundaries = prepared(np.vstack([shelf, ramp, wall]))
    height = graph.at_points(describe_patches(graph, boundaries).height[boundaries.patch_of], 0)
    assert np.median(height[: len(shelf)]) == pytest.approx(0.78, abs=0.1)
    assert abs(np.median(height[len(shelf) :][: len(ramp)])) < 0.1


def test_the_scorer_is_small_and_labelling_imports_nothing_slow():
    assert sum(part.size for part in shipped_scorer().weights.values()) < 5500
    slow = "{'sklearn', 'scipy.stats', 'torch'}"
    method = "bound3d_ray.method.propagation.rounds, bound3d_ray.method.propagation.unclicked"
    code = f"import sys, {method}; print(sorted({slow} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
