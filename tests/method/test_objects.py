"""Objects from labels and clicks, on known geometry."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bound3d_ray.method.metrics import object_counts
from bound3d_ray.method.objects.find import find_objects
from bound3d_ray.method.prepared import prepare_cloud
from bound3d_ray.scene import UNLABELLED, Cloud, Labels, Origin, Truth
from bound3d_ray.settings import Settings
from tests.shapes import sheet

FLOOR, CHAIR = 0, 1


def chair(x, y):
    """A seat and a back."""
    seat = sheet((x, y, 0.45), (0.45, 0, 0), (0, 0.45, 0), 0.02)
    return np.vstack([seat, sheet((x, y, 0.47), (0.45, 0, 0), (0, 0, 0.45), 0.02)])


@pytest.fixture(scope="module")
def room():
    """Chairs 1 and 2 touch at an angle, and chair 3 stands alone."""
    turned = chair(0, 0)[:, [1, 0, 2]] * [-1, 1, 1] + [1.92, 1.3, 0.05]
    things = [sheet((0, 0, 0), (4, 0, 0), (0, 3, 0), 0.03), chair(1, 1), turned, chair(3, 2)]
    thing = np.repeat(np.arange(4), [len(points) for points in things])
    return prepare_cloud(Cloud(np.vstack(things)), Settings()), np.vstack(things), thing


def objects(room, *places, names=()):
    scene, coord, thing = room
    points = [np.linalg.norm(coord - place, axis=1).argmin() for place in places]
    origin, ones = np.full(len(thing), Origin.FILL), np.ones(len(thing), np.float32)
    origin[points] = Origin.CLICK
    labels = Labels((thing > 0).astype(np.int32), ones, origin, ones, ones, [])
    found = find_objects(*scene, labels, dict(zip(points, names, strict=False)))
    commonest = [np.bincount(found[thing == n]).argmax() for n in range(4)]
    return commonest, min((found[thing == n] == commonest[n]).mean() for n in range(4))


SEAT_1, BACK_1, SEAT_2, SEAT_3 = (1.2, 1.2, 0.45), (1.2, 1, 0.8), (1.7, 1.55, 0.5), (3.2, 2.2, 0.45)


def test_two_clicked_chairs_are_two_and_one_alone_needs_no_click(room):
    numbers, share = objects(room, SEAT_1, SEAT_2)
    assert (len(set(numbers)), share > 0.9) == (4, True)
    assert len(set(objects(room)[0])) == 3


def test_several_clicks_on_one_object_give_one(room):
    numbers, share = objects(room, SEAT_1, BACK_1, SEAT_2, *[(x, 0.5, 0) for x in range(4)])
    assert (len(set(numbers)), share > 0.9) == (4, True)


def test_names_join_and_part_objects(room):
    numbers = objects(room, SEAT_1, SEAT_3, SEAT_2, names="aab")[0]
    assert numbers[1] == numbers[3] != numbers[2]
    assert objects(room, SEAT_1, BACK_1, SEAT_2, names="abc")[1] < 0.7


def test_a_click_elsewhere_changes_no_other_number(room):
    before, after = (objects(room, *more, SEAT_1, SEAT_2)[0] for more in ([], [SEAT_3]))
    assert before[:3] == after[:3]


@given(st.integers(0, 999))
def test_each_labelled_point_has_an_object_of_its_own_class(room, seed):
    (scene, coord, _), random = room, np.random.default_rng(seed)
    label = random.integers(-1, 3, (5, 4), np.int32)[tuple(coord[:, :2].astype(int).T)]
    clicks = random.choice(len(label), random.integers(40))
    origin, ones = np.full(len(label), Origin.FILL), np.ones(len(label), np.float32)
    origin[clicks], label[clicks] = Origin.CLICK, random.integers(3, size=len(clicks))
    named = {int(point): random.integers(3) for point in clicks[::2]}
    found = find_objects(*scene, Labels(label, ones, origin, ones, ones, []), named)
    assert ((found == UNLABELLED) == (label == UNLABELLED)).all()
    assert len(np.unique(found * 4 + label)) == len(np.unique(found))
    told = {(label[point], name, found[point]) for point, name in named.items()}
    assert len(told) == len({key[:2] for key in told}) == len({key[2] for key in told})


@given(st.integers(0, 999))
def test_objects_score_as_sets_do(seed):
    random = np.random.default_rng(seed)
    instance = random.integers(-1, 6, 60)
    found = np.where(random.random(60) < 0.7, instance, random.integers(-1, 8, 60))
    segment, label = (np.where(numbers < 0, -1, numbers % 2) for numbers in (instance, found))
    known = instance >= 0
    best = [
        max(
            ((instance == a) & (found == b)).sum()
            / (known & ((instance == a) | (found == b))).sum()
            for b in range(a % 2, 8, 2)
        )
        for a in np.unique(instance[known])
    ]
    counts = object_counts(Truth(segment, instance), label, found, np.ones(2, bool))
    assert counts[:3] == pytest.approx([len(best), sum(best), sum(iou >= 0.5 for iou in best)])
