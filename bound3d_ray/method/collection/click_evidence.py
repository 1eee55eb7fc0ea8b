"""What a scene's own clicks say about a class at a patch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, kernel
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.beliefs import (
    Beliefs,
    Groups,
    class_totals,
    group_beliefs,
    look_up,
)
from bound3d_ray.method.collection.features import PatchDescription
from bound3d_ray.method.collection.hierarchy import REGION_LEVELS
from bound3d_ray.method.geometry.groups import group_members, least_of_each
from bound3d_ray.method.geometry.vectors import dot, minus, offset, row


class Clicks(NamedTuple):
    patch: Ints
    label: Ints
    position: Floats  # (K, 3)
    handicap: Floats  # the path cost that a click starts with


class ClickEvidence:
    def __init__(self, boundaries: Boundaries, patches: PatchDescription, clicks: Clicks) -> None:
        self._boundaries, self._group_of = boundaries, patches.hierarchy.group_of
        self.classes, count = int(clicks.label.max()) + 1, len(boundaries.area)
        self.count = np.bincount(clicks.label).astype(np.float32)
        start, order = group_members(clicks.patch, count)
        each = Beliefs(clicks.label[:, None].copy(), np.ones((len(order), 1), np.float32))
        self.in_patch = group_beliefs(each, Groups(start, order, each.value[:, 0]), self.classes)
        self._in_group = group_beliefs(self.in_patch, patches.hierarchy.groups, self.classes)

        # One click for each class in a patch, sorted for `_nearest_clicks`.
        kept = least_of_each(clicks.patch * np.int64(self.classes) + clicks.label, clicks.handicap)
        kept = kept[np.lexsort((clicks.position[kept, 0], clicks.label[kept]))]
        self._clicks = Clicks(*(column[kept] for column in clicks))
        self._start = group_members(self._clicks.label, self.classes)[0]
        self._log_surface = np.log(boundaries.surface_area)
        self._usual_surface = class_totals(
            clicks.label, self._log_surface[clicks.patch], 0
        ) / self.count.clip(1)
        clicked = np.zeros(len(self._in_group.label))
        clicked[self._group_of[:, clicks.patch]] = 1
        area = boundaries.area.sum()
        self._habit = (
            np.log(min(np.count_nonzero(self.count), 12)),
            np.log(np.clip(len(clicks.label) / area, 0.01, 3)),
            (boundaries.area * clicked[self._group_of[2]]).sum() / area,
        )

    def inputs(self, patch: Ints, label: Ints) -> Iterator[Floats | float]:
        yield from self._habit
        yield np.log(self.count.clip(1, 20))[label]
        yield self._usual_surface[label] - self._log_surface[patch]
        yield from (count.clip(max=2) for count in look_up(self.in_patch, patch, label))
        for region in self._group_of[:REGION_LEVELS]:
            yield from (share > 0 for share in look_up(self._in_group, region[patch], label))
        found = self._boundaries
        nearest = _nearest_clicks(self._clicks, self._start, found.centre, patch, label)
        clicked = self._clicks.patch[nearest]
        lengths, turn = _compared(
            found.centre, found.normal, found.colour, patch, clicked, self._clicks.position[nearest]
        )
        yield from np.log(lengths + np.float32([[0.1], [0.05], [0.05], [0.02], [0.02], [0.01]]))
        yield turn
        yield self._log_surface[clicked]
        yield np.log(found.area)[clicked]
        yield np.log(self._clicks.handicap)[nearest]


@kernel
def _nearest_clicks(clicks: Clicks, start: Ints, centre: Floats, patch: Ints, label: Ints) -> Ints:
    """A class's clicks are sorted along x, so the search goes outward until none can be nearer."""
    nearest, position, along = (
        np.empty(len(patch), np.int32),
        clicks.position,
        clicks.position[:, 0].copy(),
    )
    for i in range(len(patch)):
        here, low, high = row(centre, patch[i]), start[label[i]], start[label[i] + 1]
        middle, least = low + np.searchsorted(along[low:high], here[0]), np.inf
        for click, end, step in ((middle, np.int64(high), 1), (middle - 1, low - 1, -1)):
            while click != end and (along[click] - here[0]) ** 2 < least:
                span = minus(row(position, click), here)
                if dot(span, span) < least:
                    least, nearest[i] = dot(span, span), click
                click += step
    return nearest


@kernel
def _compared(
    centre: Floats, normal: Floats, colour: Floats, patch: Ints, clicked: Ints, position: Floats
) -> tuple[Floats, Floats]:
    """From patches to clicks: six distances in space and colour, and the normals' cosine."""
    lengths, turn = np.empty((6, len(patch)), np.float32), np.empty(len(patch), np.float32)
    for i in range(len(patch)):
        span, facing = minus(row(centre, patch[i]), row(position, i)), row(normal, clicked[i])
        light, red, yellow = offset(colour, patch[i], clicked[i])
        lengths[0, i], lengths[1, i] = np.sqrt(dot(span, span)), np.hypot(span[0], span[1])
        lengths[2, i], lengths[3, i] = abs(span[2]), abs(dot(span, facing))
        lengths[4, i], lengths[5, i] = abs(light), np.sqrt(red * red + yellow * yellow)
        turn[i] = dot(facing, row(normal, patch[i]))
    return lengths, turn
