"""What a scene's own clicks say about a class at a patch."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints, index, kernel
from bound3d_ray.method.backends.claims import COST_UNIT, SLOTS, Claims, Sources
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.beliefs import (
    Beliefs,
    Groups,
    class_totals,
    group_beliefs,
    look_up,
)
from bound3d_ray.method.collection.click_paths import ClickPaths
from bound3d_ray.method.collection.features import SHAPE, PatchDescription
from bound3d_ray.method.collection.hierarchy import MEDIUM, NEIGHBOURS, SURFACE
from bound3d_ray.method.collection.opinions import Opinion
from bound3d_ray.method.geometry.groups import group_members
from bound3d_ray.method.geometry.vectors import dot, minus, offset, row
from bound3d_ray.scene import UNLABELLED

# Added before the logarithm: to the six distances and three differences of `_compared`.
_NEGLIGIBLE = np.array([[0.1], [0.05], [0.05], [0.02], [0.02], [0.01], [1], [1], [1]], np.float32)
_SCRAP = 0.1  # square metres
_REPEAT_WORTH, _SEEM_REPEATED = 3, 0.25  # up to that share do, with one click on each object
_SAME_OBJECT = 0.55  # the path cost below which two clicks of a class mostly lie on one object


class Clicks(NamedTuple):
    sources: Sources  # in patches; the cost is the handicap that a click starts with
    position: Floats  # (K, 3)


def nearness(claims: Claims, reach: float) -> Beliefs:
    """The `reach` over each path's cost."""
    value = (claims.label != UNLABELLED) * (reach / COST_UNIT) / claims.cost
    return Beliefs(claims.label, value.astype(np.float32))


def nearness_inputs(paths: Beliefs, patch: Ints, label: Ints) -> Iterator[Floats]:
    return (np.log(value + 0.05) for value in look_up(paths, patch, label))


class ClickEvidence:
    def __init__(
        self,
        boundaries: Boundaries,
        patches: PatchDescription,
        clicks: Clicks,
        paths: ClickPaths,
        classes: int,
        reach: float,
    ) -> None:
        self._boundaries, self._patches, self._clicks = boundaries, patches, clicks
        (clicked, label, handicap), area = clicks.sources, boundaries.area
        self.count = np.bincount(label, minlength=classes)
        each = Beliefs(label[:, None].copy(), np.ones((len(label), 1), np.float32))
        by_patch = Groups(*group_members(clicked, len(area)), each.value[:, 0])
        self.in_patch = group_beliefs(each, by_patch, classes)
        self._in_group = group_beliefs(self.in_patch, patches.hierarchy.groups, classes)

        surface = patches.hierarchy.group_of[SURFACE, clicked]
        is_shared = self._in_group.label[surface, 1] != UNLABELLED
        self._contested = class_totals(label, is_shared, classes)

        self._paths = paths
        self.nearness = nearness(paths.claims, reach)
        self._log_surface = np.log(boundaries.surface_area)
        won = class_totals(paths.click[:, 0], area, len(label))
        repeats = 1 / (1 + (paths.to_fellow / _SAME_OBJECT) ** 4)
        self._share_repeated = float(repeats.mean())
        self._repeated = class_totals(label, repeats, classes)
        self._of_clicks = np.array(
            [
                np.log(paths.to_fellow + 0.1),
                np.log(look_up(self.nearness, clicked, label)[1] + 0.05),
                np.log(won + 0.01),
                np.log(handicap * COST_UNIT),
                np.log(area[clicked]),
                self._log_surface[clicked],
                boundaries.structure[clicked],
            ],
            np.float32,
        )
        self._usual_surface, self._usual_structure = (
            class_totals(label, trait, classes) / self.count.clip(1)
            for trait in self._of_clicks[-2:]
        )

    def density(self) -> float:
        """Clicks to a square metre, or to an object's worth of region where the room is emptier.

        Clicking an object again is a sign of having seen its labels, so such clicks count for more.
        """
        area, of_region = self._boundaries.area, self._patches.hierarchy.region_area[MEDIUM]
        objects = (area / of_region)[of_region > _SCRAP].sum()
        worth = 1 + _REPEAT_WORTH * max(self._share_repeated - _SEEM_REPEATED, 0)
        return float(worth * self.count.sum() / max(min(area.sum(), objects), 1))

    def of_classes(self, claimed: Floats) -> Iterator[Floats | float]:
        """How each class was clicked, and the scene as a whole. Each has `claimed` an area."""
        area, region = self._boundaries.area, self._patches.hierarchy.group_of[MEDIUM]
        yield np.log(self.count.clip(1, 20))
        yield np.log(claimed / self.count.clip(1) + 0.01)
        yield self._usual_structure
        yield self._contested / self.count.clip(1)
        yield self._repeated / self.count.clip(1)
        yield self._share_repeated
        classes = int(np.count_nonzero(self.count))
        yield np.log(min(classes, 8))  # beyond that, the number would only tell the rooms apart
        yield np.log(min(self.count.sum() / classes, 3))
        yield self._contested.sum() / self.count.sum()
        yield np.log(np.clip(self.count.sum() / area.sum(), 0.01, 3))
        yield area[self._in_group.label[region, 0] != UNLABELLED].sum() / area.sum()

    def of_candidates(
        self, patch: Ints, label: Ints, opinions: Sequence[Opinion]
    ) -> Iterator[Floats]:
        """The `opinions` are asked about the click, which may be wrong or badly placed."""
        yield self._usual_surface[label] - self._log_surface[patch]
        yield from (count.clip(max=2) for count in look_up(self.in_patch, patch, label))
        for group in self._patches.hierarchy.group_of[:NEIGHBOURS]:
            yield from (np.sign(share) for share in look_up(self._in_group, group[patch], label))
        yield from nearness_inputs(self.nearness, patch, label)
        entry = _entries(self._paths.claims.label, patch, label)
        is_reached = (entry >= 0).astype(np.float32)
        yield is_reached
        yield from (part * is_reached for part in self._of_paths(entry, patch, label, opinions))

    def _of_paths(
        self, entry: Ints, patch: Ints, label: Ints, opinions: Sequence[Opinion]
    ) -> Iterator[Floats]:
        found, (_, click, hardest, passed, _) = self._boundaries, self._paths
        yield np.log(hardest.take(entry).astype(np.float32) * COST_UNIT + 0.01)
        yield np.log(passed.take(entry) + 0.001)
        click = click.take(entry)
        yield self._of_clicks.take(click, 1)
        clicked, position = self._clicks.sources.place[click], self._clicks.position.take(click, 0)
        traits = found.centre, found.normal, found.colour, self._patches.features
        distances, cosine = _compared(*traits, len(SHAPE), patch, clicked, position)
        yield np.log(distances + _NEGLIGIBLE)
        yield cosine
        for opinion in opinions:
            yield from opinion.at(clicked, label)


@kernel
def _entries(claimed: Ints, patch: Ints, label: Ints) -> Ints:
    """Where the flattened `claimed` holds each candidate, or -1."""
    entry = np.empty(len(patch), np.int64)
    for i in range(len(patch)):
        place = -1
        for slot in range(SLOTS):
            place += (claimed[index(patch[i]), slot] == label[i]) * (SLOTS * patch[i] + slot + 1)
        entry[i] = place
    return entry


@kernel
def _compared(
    centre: Floats,
    normal: Floats,
    colour: Floats,
    features: Bytes,
    width: int,
    patch: Ints,
    clicked: Ints,
    position: Floats,
) -> tuple[Floats, Floats]:
    """From patches to clicks: distances in space, colour and shape, and the normals' cosine."""
    distances, cosine = np.empty((9, len(patch)), np.float32), np.empty(len(patch), np.float32)
    for i in range(len(patch)):
        here, there = index(patch[i]), index(clicked[i])
        span, facing = minus(row(centre, here), row(position, i)), row(normal, there)
        light, red, yellow = offset(colour, here, there)
        distances[0, i] = np.sqrt(dot(span, span))
        distances[1, i] = np.sqrt(span[0] * span[0] + span[1] * span[1])
        distances[2, i], distances[3, i] = abs(span[2]), abs(dot(span, facing))
        distances[4, i], distances[5, i] = abs(light), np.sqrt(red * red + yellow * yellow)
        for shape in range(3):  # of the patch, its surface and its smallest region
            difference = np.int64(0)
            for column in range(shape * width, (shape + 1) * width):
                ours, theirs = features[here, index(column)], features[there, index(column)]
                difference += abs(np.int64(ours) - np.int64(theirs))
            distances[6 + shape, i] = difference / width
        cosine[i] = dot(facing, row(normal, here))
    return distances, cosine
