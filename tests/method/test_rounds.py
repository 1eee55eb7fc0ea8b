import numpy as np
import pytest

from bound3d_ray.method.backends.cpu.seeds import spaced_apart
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.method.propagation.regions import (
    arrival_rate,
    seed_candidates,
    trusted,
)
from bound3d_ray.settings import RoundSettings
from tests.shapes import distances, sheet

SETTINGS = RoundSettings(
    maximum=3, min_gain=0.05, boundary_threshold=0.6, core_threshold=0.8, seed_threshold=0.9
)


def test_each_region_has_its_own_threshold():
    confidence, in_band = np.tile([0.5, 0.7, 0.9], 2), np.repeat([True, False], 3)
    assert trusted(confidence, in_band, SETTINGS).tolist() == [0, 1, 1, 0, 0, 1]


def test_the_arrival_rate_ignores_the_core():
    labelled, in_band = np.array([[1, 0, 0, 0, 1, 1], [1, 1, 1, 1, 0, 0]], bool)
    assert arrival_rate(labelled, in_band) == 0.25
    assert arrival_rate(labelled, np.zeros(6, bool)) == 0


def test_seeds_come_spaced_from_the_confident_core():
    coord = sheet((0, 0, 0), (4, 0, 0), (0, 4, 0), 0.05).astype(np.float32)
    confidence = np.where(coord[:, 1] < 3, 0.95, 0.85).astype(np.float32)
    in_band, earlier = coord[:, 0] < 1, np.array([3000, 3001], np.int32)
    sure = seed_candidates(confidence, in_band, SETTINGS)
    seeds = spaced_apart(coord, confidence, sure, earlier, SETTINGS.seed_spacing)
    eligible = ~in_band & (confidence > 0.9)
    assert eligible[seeds].all()
    apart = distances(coord[seeds], coord[np.concatenate([seeds, earlier])])
    np.fill_diagonal(apart, np.inf)
    assert apart.min() >= SETTINGS.seed_spacing
    assert (
        distances(coord[eligible], coord[[*seeds, *earlier]]).min(1).max()
        < 2 * SETTINGS.seed_spacing
    )


@pytest.mark.parametrize(
    ("rates", "granted"),
    [
        ([0.3], True),
        ([0.01], False),
        ([0.3, 0.4], True),
        ([0.3, 0.32], False),
        ([0.3, 0.2], False),
        ([0.1, 0.3, 0.6], False),
    ],
)
def test_rounds_go_on_while_the_rate_grows_up_to_the_maximum(rates, granted):
    ledger = ArrivalLedger(SETTINGS)
    ledger.report("other", [0.9])
    assert ledger.report("room", rates) is granted
    assert ledger.report("room", rates) is granted  # a retried task
    assert ledger.rates() == {"other": [0.9], "room": rates}
