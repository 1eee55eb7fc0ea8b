"""The few likeliest classes of each patch or region, so that no array grows with the classes."""

from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, index, inlined, kernel
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.threads import by_rows

WIDTH = 4


class Beliefs(NamedTuple):
    """Distinct classes in each row. An empty slot holds UNLABELLED and 0."""

    label: Ints
    value: Floats

    def best(self) -> tuple[Ints, Floats]:
        return self.label[:, 0], self.value[:, 0]


class Groups(NamedTuple):
    """Group `g` holds `member[start[g]:start[g + 1]]`, with weights that add up to 1."""

    start: Ints
    member: Ints
    weight: Floats


@kernel
def no_beliefs(count: int) -> Beliefs:
    label = np.full((count, WIDTH), UNLABELLED, np.int32)
    return Beliefs(label, np.zeros((count, WIDTH), np.float32))


def group_beliefs(beliefs: Beliefs, groups: Groups, classes: int) -> Beliefs:
    """Each group's likeliest classes, by the weighted mean over its members, in falling order."""
    return by_rows(_group_beliefs, len(groups.start) - 1, beliefs, groups, classes)


@kernel
def _group_beliefs(beliefs: Beliefs, groups: Groups, classes: int, first: int, end: int) -> Beliefs:
    labels, values = beliefs
    start, member, weight = groups.start[first : end + 1], groups.member, groups.weight
    found_labels, found_values = no_beliefs(len(start) - 1)
    total, met = np.zeros(classes + 1, np.float32), np.empty(classes + 2, np.int32)
    for group in range(len(start) - 1):
        count = 0
        for entry in range(start[group], start[group + 1]):
            row, share = index(member[entry]), weight[index(entry)]
            for slot in range(labels.shape[1]):
                place, added = index(labels[row, slot] + 1), share * values[row, slot]
                if added > 0:  # empty slots would all wait for one total
                    met[index(count)] = place
                    count += total[place] == 0
                    total[place] += added
        for number in range(count):
            place = index(met[number])
            _insert(found_labels, found_values, group, place - 1, total[place])
            total[place] = 0
    return Beliefs(found_labels, found_values)


@kernel
def likeliest(rows: Ints, label: Ints, value: Floats, beliefs: Beliefs) -> None:
    """Enters distinct classes into the `rows` of `beliefs`, which keep the highest values."""
    labels, values = beliefs
    for i in range(len(rows)):
        _insert(labels, values, index(rows[i]), label[i], value[i])


@inlined
def _insert(labels: Ints, values: Floats, row: int, label: int, value: float) -> None:
    slot = WIDTH - 1
    if value <= values[row, slot]:
        return
    while slot > 0 and value > values[row, slot - 1]:
        labels[row, slot], values[row, slot] = labels[row, slot - 1], values[row, slot - 1]
        slot -= 1
    labels[row, slot], values[row, slot] = label, value


@kernel
def look_up(beliefs: Beliefs, rows: Ints, asked: Ints) -> tuple[Floats, Floats]:
    """In each of the `rows`: the value of the class `asked`, and that of its best rival."""
    labels, values = beliefs
    found, rival = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    for i in range(len(rows)):
        row, same, other = index(rows[i]), np.float32(0), np.float32(0)
        for slot in range(labels.shape[1]):
            matching = values[row, slot] * np.float32(labels[row, slot] == asked[i])
            same, other = same + matching, max(other, values[row, slot] - matching)
        found[i], rival[i] = same, other
    return found, rival


def class_totals(label: Ints, value: Floats, classes: int) -> Floats:
    """The sum of `value` for each class, leaving out what is UNLABELLED."""
    return np.bincount(label.ravel() + 1, value.ravel(), classes + 1)[1:].astype(np.float64)
