"""Fits the purity estimate's weights, and judges it on rooms that each fit has not seen."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from benchmarks.common import print_heading, print_row
from benchmarks.rooms import DEFAULTS, Room, rooms_of
from bound3d_ray.method.review.purity import WEIGHTS, evidence, pooled, sample_labelled

SETS = ("s3dis", "scannet")
LAX = replace(DEFAULTS, rounds=replace(DEFAULTS.rounds, boundary_threshold=0.5, core_threshold=0.5))
# A budget, or None for the given clicks, which no fit sees.
CASES = {
    "given": (None, DEFAULTS),
    "per-object": ("per-object", DEFAULTS),
    "20": ("20", DEFAULTS),
    "100": ("100", DEFAULTS),
    "per-object, thresholds 0.5": ("per-object", LAX),
}
FIT_SEEDS, TEST_SEED = (1, 2), 0


class Trial(NamedTuple):
    room: str
    evidence: np.ndarray  # of a sample of the labelled points
    truth: np.ndarray  # for each: 1 if right, 0 if wrong, NaN if unannotated
    labelled: int
    right: int
    judged: int


def trial(room: Room, case: str, seed: int) -> Trial:
    budget, settings = CASES[case]
    clicks = room.draw(budget, seed) if budget else (room.points, room.answers)
    labels, segment = room.label(*clicks, settings), room.truth.segment
    rows, judged = sample_labelled(labels), (labels.label >= 0) & (segment >= 0)
    truth = np.where(judged, labels.label == segment, np.nan)
    counts = np.count_nonzero(labels.label >= 0), np.nansum(truth), judged.sum()
    return Trial(room.name, evidence(labels, room.boundaries, rows), truth[rows], *counts)


def fit(trials: list[Trial]) -> np.ndarray:
    """Logistic regression, by Newton's method."""
    x = np.concatenate([own.evidence[::8] for own in trials])
    y = np.concatenate([own.truth[::8] for own in trials])
    x, y, weights = x[~np.isnan(y)], y[~np.isnan(y)], np.zeros(x.shape[1])
    for _ in range(8):
        chance = expit(x @ weights)
        weights += np.linalg.solve((x.T * chance * (1 - chance)) @ x, x.T @ (y - chance))
    return weights


def estimates(trials: list[Trial], weights: dict[str, np.ndarray]) -> list[tuple[float, int]]:
    return [(expit(own.evidence @ weights[own.room]).mean(), own.labelled) for own in trials]


def main() -> None:
    drawn = [(case, seed) for case in CASES if case != "given" for seed in FIT_SEEDS]
    taught = {name: [trial(r, *own) for r in rooms_of(name) for own in drawn] for name in SETS}
    everything = [own for name in SETS for own in taught[name]]
    print("Fitted:", fit(everything).round(2).tolist(), "In use:", WEIGHTS)
    rooms = {own.room for own in everything}
    unseen = {room: fit([own for own in everything if own.room != room]) for room in rooms}
    unseen |= {room.name: np.array(WEIGHTS) for room in rooms_of("apartment")}

    columns = "True", "Estimate", "Low", "High", "Rooms in their interval", "From the other set"
    print_heading("Set", "Clicks", *columns)
    for name in (*SETS, "apartment"):
        other = fit([own for each in SETS if each != name for own in taught[each]])
        for case in CASES if name in SETS else ("given",):
            trials = [trial(room, case, TEST_SEED) for room in rooms_of(name)]
            scenes = estimates(trials, unseen)
            inside = [
                pooled([own]).low <= 100 * t.right / t.judged <= pooled([own]).high
                for own, t in zip(scenes, trials, strict=True)
            ]
            true = 100 * sum(t.right for t in trials) / sum(t.judged for t in trials)
            foreign = pooled(estimates(trials, dict.fromkeys(unseen, other))).purity
            print_row([name, case], [true, *pooled(scenes), 100 * np.mean(inside), foreign])


if __name__ == "__main__":
    main()
