"""What suggested clicks gain over random ones, and how well wrong clicks are flagged."""

import numpy as np

from benchmarks.common import print_heading, print_row
from benchmarks.rooms import Room, rooms_of
from bound3d_ray.method.metrics import score
from bound3d_ray.method.review.click_checks import click_traits, likelier_classes
from bound3d_ray.method.review.suggestions import suggest_clicks

SETS = ("s3dis", "scannet")
CLICKS, DRAWS = 10, 3
WRONG_SHARES, SPOILINGS = (0.005, 0.05), 100


def miou(rooms: list[Room], more: list[np.ndarray]) -> float:
    """Ground truth answers. A click on an unannotated point is spent, and gets no answer."""
    size = len(rooms[0].classes) + 1
    counts = np.zeros(size**2, np.int64)
    for room, asked in zip(rooms, more, strict=True):
        segment = room.truth.segment.astype(np.int64)
        asked = asked[segment[asked] >= 0]
        labels = room.label(np.r_[room.points, asked], np.r_[room.answers, segment[asked]])
        counts += np.bincount((segment + 1) * size + labels.label + 1, minlength=size**2)
    return score(np.stack([counts.reshape(size, size)] * 2), rooms[0].classes, len(rooms)).miou


def gains(rooms: list[Room]) -> list[float]:
    random = np.random.default_rng(0)
    labels = [room.label(room.points, room.answers) for room in rooms]

    def by_chance(allowed: list[np.ndarray]) -> float:
        draws = ([random.choice(np.flatnonzero(a), CLICKS) for a in allowed] for _ in range(DRAWS))
        return np.mean([miou(rooms, drawn) for drawn in draws])

    def suggested(count: int) -> list:
        pairs = zip(rooms, labels, strict=True)
        return [suggest_clicks(room.graph, room.boundaries, found, count) for room, found in pairs]

    annotated = [room.truth.segment >= 0 for room in rooms]
    still_open = [found.label < 0 for found in labels]
    plenty = suggested(3 * CLICKS)
    least = np.sort(np.concatenate([found.gain for found in plenty]))[-CLICKS * len(rooms)]
    before = miou(rooms, [room.points[:0] for room in rooms])
    after = (
        by_chance(annotated),
        by_chance(still_open),
        miou(rooms, [found.points for found in suggested(CLICKS)]),
        miou(rooms, [found.points[found.gain >= least] for found in plenty]),
    )
    return [before, *(value - before for value in after), (after[2] - before) / (after[1] - before)]


def flags(rooms: list[Room], wrong_share: float) -> list[float]:
    traits = np.vstack(
        [click_traits(room.graph, room.boundaries, room.patches, room.points) for room in rooms]
    )
    true = np.concatenate([room.answers for room in rooms])
    random, clicked, spoilt, flagged = np.random.default_rng(1), np.unique(true), [], []
    for _ in range(SPOILINGS):
        given, wrong = true.copy(), random.random(len(true)) < wrong_share
        given[wrong] = [random.choice(clicked[clicked != right]) for right in true[wrong]]
        spoilt.append(wrong)
        flagged.append(np.isin(range(len(true)), list(likelier_classes(traits, given.astype(str)))))
    spoilt, flagged = np.array(spoilt), np.array(flagged)
    return [100 * part.mean() for part in (flagged[spoilt], flagged[~spoilt], spoilt[flagged])]


def main() -> None:
    choices = "Random", "Random unlabelled", "Suggested", "Suggested across rooms"
    print_heading("Set", "mIoU", *choices, "Suggested / random unlabelled")
    for name in SETS:
        print_row([name], gains(rooms_of(name)))
    print_heading(
        "Set",
        "Wrong, %",
        "Wrong clicks flagged",
        "Right clicks flagged",
        "Flagged clicks that are wrong",
    )
    for name in SETS:
        for share in WRONG_SHARES:
            print_row([name], [100 * share, *flags(rooms_of(name), share)])


if __name__ == "__main__":
    main()
