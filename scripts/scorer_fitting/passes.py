"""The scorer's verdict is part of its next evidence, so recording and fitting take turns."""

from collections.abc import Callable, Iterator

import numpy as np

from bound3d_ray.method.collection.scorer import Scorer
from scripts.scorer_fitting.habits import HABITS, click_rooms
from scripts.scorer_fitting.networks import fit_weights
from scripts.scorer_fitting.recording import DEFAULTS, NodeRows, PatchRows, record_collection
from scripts.scorer_fitting.rooms import Room, place_of

# Each sensor's share of the rooms that are labelled, and how often each condition is drawn.
_SHARES = {"s3dis": 0.36, "scannet": 0.38, "tango": 0.12, "phone": 0.06, "generated": 0.08}
_CONDITIONS = {"as scanned": 0.4, "turned": 0.3, "no colour": 0.17, "noisy": 0.13}
_SIZES = (1, 2, 3, 4, 6, 8, 12, 20)  # of a collection
# For each pass: the rooms that are labelled, and their rounds.
_PASSES = ((100, 1), (100, 2), (150, DEFAULTS.rounds.maximum), (300, DEFAULTS.rounds.maximum))

Rooms = dict[str, dict[str, list[Room]]]  # by sensor and condition


def fit_scorer(rooms: Rooms, left_out: Callable[[str], bool], effort: float = 1) -> Scorer:
    """No scene that is `left_out` plays any part."""
    rooms = {
        sensor: {name: [r for r in found if not left_out(r.name)] for name, found in by.items()}
        for sensor, by in rooms.items()
    }
    scorer, rows = Scorer({}), []
    for number, (count, rounds) in enumerate(_PASSES):
        recorded = [*record(rooms, scorer, round(effort * count), rounds, number)]
        scorer = fit_weights(rows + recorded, 1 if number == len(_PASSES) - 1 else 0.3)
        rows = [row for row in recorded if isinstance(row, PatchRows)]
        if rounds == 1:  # its nodes were recorded without a scorer
            scorer = Scorer({k: w for k, w in scorer.weights.items() if k != "node"})
    return scorer


def record(
    rooms: Rooms, scorer: Scorer, count: int, rounds: int, seed: int
) -> Iterator[PatchRows | NodeRows]:
    for number, (sensor, by_condition) in enumerate(rooms.items()):
        random = np.random.default_rng([seed, number])
        wanted = round(count * _SHARES[sensor]) if by_condition["as scanned"] else 0
        habits, conditions = _in_turn(HABITS, random), _in_turn(_CONDITIONS, random)
        while wanted > 0:
            pool = by_condition[next(conditions)]
            pool = [pool[place] for place in random.permutation(len(pool))]
            if random.random() < 0.75:  # few collections hold a room twice
                pool = [*{place_of(room.name): room for room in pool}.values()]
            chosen = pool[: min(random.choice(_SIZES), wanted)]
            clicks = click_rooms(chosen, next(habits), random)
            yield from record_collection(chosen, clicks, scorer, rounds, random)
            wanted -= len(chosen)


def _in_turn(shares: dict[str, float], random: np.random.Generator) -> Iterator[str]:
    """Keeps closer to the `shares` than independent draws would."""
    names, ends = list(shares), np.cumsum([*shares.values()])
    mark, stride = random.random(), (5**0.5 - 1) / 2 if len(shares) > 4 else 2**0.5 - 1
    while True:
        mark = (mark + stride) % 1
        yield names[np.searchsorted(ends, mark * ends[-1])]
