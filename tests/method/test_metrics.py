import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bound3d_ray.method.metrics import confusions, near_another_class, score
from tests.shapes import distances


def test_scores_of_a_case_worked_by_hand():
    x = np.array([0, 1, 2, 3, 3.05, 5, 6, 7, 8, 9])
    truth = np.array([0, 0, 0, 0, 1, 1, -1, -1, -1, -1])
    label = np.array([0, 0, -1, 1, 1, 2, 0, -1, -1, -1])
    counts = confusions(np.column_stack([x, 0 * x, 0 * x]), truth, label, 3)
    scores = score(counts, ["a", "b", "absent"], 1)
    assert (scores.coverage, scores.purity, scores.spill) == (83.3, 60.0, 25.0)
    assert (scores.boundary_coverage, scores.boundary_purity) == (100.0, 50.0)
    assert scores.miou == pytest.approx(100 * (2 / 4 + 1 / 3) / 2, abs=0.05)
    assert scores.boundary_miou == 25.0
    assert {
        name: (score_of.coverage, score_of.purity) for name, score_of in scores.classes.items()
    } == {
        "a": (75.0, 100.0),
        "b": (100.0, 50.0),
    }


@given(st.integers(0, 2**32), st.integers(1, 4))
def test_true_boundaries_equal_brute_force(seed, classes):
    random = np.random.default_rng(seed)
    coord, truth = random.uniform(0, 0.8, (200, 3)), random.integers(-1, classes, 200)
    coord[0] = np.nan
    rivals = (truth[:, None] != truth) & (truth[:, None] >= 0) & (truth >= 0)
    expected = (rivals & (distances(coord, coord) < 0.1)).any(1)
    np.testing.assert_array_equal(near_another_class(coord, truth), expected)
