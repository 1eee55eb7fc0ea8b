import numpy as np
import pytest

from bound3d_ray.clicks.budgets import draw_clicks, parse_budget
from bound3d_ray.errors import UsageError
from bound3d_ray.scene import Truth

INSTANCE = np.arange(10_000) % 10
TRUTH = Truth(np.where(INSTANCE == 9, -1, INSTANCE // 2), INSTANCE)
USABLE = np.arange(10_000) >= 100


def draw(text, seed=0, scene="room"):
    return draw_clicks(parse_budget(text), TRUTH, USABLE, seed, scene)


@pytest.mark.parametrize(
    ("text", "count"),
    [("20", 20), ("0.5%", 50), ("0.0001%", 1), ("per-object", 9), ("all", 8910), ("999999", 8910)],
)
def test_a_budget_draws_so_many_distinct_annotated_points(text, count):
    points = draw(text)
    assert len(set(points)) == len(points) == count
    assert (TRUTH.segment[points] >= 0).all()
    assert USABLE[points].all()


def test_each_object_gets_one_click_anywhere_on_it():
    draws = np.array([draw("per-object", seed) for seed in range(100)])
    assert (np.sort(INSTANCE[draws]) == np.arange(9)).all()
    assert draws.mean() == pytest.approx(5050, abs=300)


def test_draws_follow_the_seed_and_the_scene():
    assert draw("20").tolist() == draw("20").tolist()
    assert draw("20", seed=1).tolist() != draw("20").tolist() != draw("20", scene="hall").tolist()


def test_paths_are_no_budgets_and_empty_budgets_are_refused():
    assert parse_budget("./20") is None
    for text in ("0", "150%"):
        with pytest.raises(UsageError):
            parse_budget(text)
