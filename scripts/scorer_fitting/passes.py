"""The scorer's verdict is part of its next evidence, so recording and fitting take turns."""

import multiprocessing
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from bound3d_ray.method.collection.scorer import Scorer
from bound3d_ray.synthetic.room import Room
from scripts.scorer_fitting.habits import HABITS, click_rooms
from scripts.scorer_fitting.networks import fit_weights
from scripts.scorer_fitting.recording import NodeRows, PatchRows, Rows, record_collection
from scripts.scorer_fitting.rooms import CONDITIONS, Rooms, place_of

# Each sensor's share of the rooms that are labelled.
_SHARES = {"s3dis": 0.36, "scannet": 0.38, "tango": 0.12, "phone": 0.06, "generated": 0.08}
_SIZES = (1, 2, 3, 4, 6, 8, 12, 20)  # of a collection
# For each pass: a count of rooms, their rounds, and the effort of the fit that follows.
_PASSES = ((40, 1, 0.05), (40, 2, 0.05), (130, 3, 1 / 6), (1100, 3, 1))
# Ray-cast rooms join late. Present from the start, they cost accuracy on the real ones.
_RAY_CAST_ROOMS, _ADJUSTING_EFFORT = 130, 0.3
_CALIBRATION_ROOMS = 240
_JOB: list[Callable[[int], list[Rows]]] = []


def fit_scorer(rooms: Rooms) -> tuple[Scorer, list[Rows]]:
    """With the rows that it was fitted on."""
    scorer, earlier = Scorer({}), list[Rows]()
    for seed, (count, rounds, effort) in enumerate(_PASSES):
        recorded = record(rooms, _SHARES, scorer, count, rounds, seed)
        patches = [row for row in recorded if isinstance(row, PatchRows)]
        scorer = fit_weights(earlier + recorded, effort)
        fitted, earlier = earlier + patches, patches
    return finish(rooms, scorer, fitted)


def finish(rooms: Rooms, scorer: Scorer, rows: list[Rows]) -> tuple[Scorer, list[Rows]]:
    """Nodes come last, because their weights suit only the networks that they were seen with."""
    rounds, seed = _PASSES[-1][1], len(_PASSES)
    recorded = record(rooms, {"ray cast": 1}, scorer, _RAY_CAST_ROOMS, rounds, seed + 1)
    rows = rows + [row for row in recorded if isinstance(row, PatchRows)]
    scorer = fit_weights(rows, _ADJUSTING_EFFORT, scorer)
    recorded = record(rooms, _SHARES, scorer, _CALIBRATION_ROOMS, rounds, seed)
    nodes = [row for row in recorded if isinstance(row, NodeRows)]
    return fit_weights(nodes, start=scorer), rows + nodes


def record(
    rooms: Rooms, shares: dict[str, float], scorer: Scorer, count: int, rounds: int, seed: int
) -> list[Rows]:
    """On all cores. The workers are forked, so the rooms need not travel."""
    collections = [*_collections(rooms, shares, count, seed)]

    def recorded(number: int) -> list[Rows]:
        random, (chosen, habit) = np.random.default_rng([seed, number, 1]), collections[number]
        clicks = click_rooms(chosen, habit, scorer, random)
        return record_collection(chosen, clicks, scorer, rounds, random)

    _JOB[:] = [recorded]
    with multiprocessing.get_context("fork").Pool() as pool:
        return [*chain.from_iterable(pool.imap(_run_job, range(len(collections))))]


def _run_job(number: int) -> list[Rows]:
    return _JOB[0](number)


def _collections(
    rooms: Rooms, shares: dict[str, float], count: int, seed: int
) -> Iterator[tuple[list[Room], str]]:
    for number, (sensor, share) in enumerate(shares.items()):
        random = np.random.default_rng([seed, number])
        wanted = round(count * share)
        habits, conditions = _in_turn(HABITS, random), _in_turn(CONDITIONS, random)
        while wanted > 0:
            pool = rooms[sensor][next(conditions)]
            pool = [pool[place] for place in random.permutation(len(pool))]
            if random.random() < 0.75:  # few collections hold a room twice
                pool = [*{place_of(room.name): room for room in pool}.values()]
            yield (chosen := pool[: min(random.choice(_SIZES), wanted)]), next(habits)
            wanted -= len(chosen)


def _in_turn(shares: dict[str, float], random: np.random.Generator) -> Iterator[str]:
    """Keeps closer to the `shares` than independent draws would."""
    names, ends = list(shares), np.cumsum([*shares.values()])
    mark, stride = random.random(), (5**0.5 - 1) / 2 if len(shares) > 4 else 2**0.5 - 1
    while True:
        mark = (mark + stride) % 1
        yield names[np.searchsorted(ends, mark * ends[-1])]
