"""What each patch looks like, as bytes that mean the same in every scene.

A stored class model depends on these: raise `MODEL_VERSION` with any change to them.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Bytes, Floats, Ints, index, kernel
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.beliefs import Groups
from bound3d_ray.method.collection.floors import floor_heights
from bound3d_ray.method.collection.hierarchy import LARGE, REGION_LEVELS, Hierarchy, build_hierarchy
from bound3d_ray.method.collection.surroundings import (
    column_features,
    floor_plan,
    outline_distances,
)
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.geometry.groups import group_means
from bound3d_ray.threads import together

# What describes a patch and each region around it, with the range that a byte spans.
# Lengths are in metres. Those that are mostly small are given by their root.
SHAPE = {
    "log area": (-7.5, 4.5),
    "height": (-0.3, 4),
    "foot": (-0.3, 4),
    "top": (-0.3, 4),
    "root of length": (0, 1.6),
    "root of width": (0, 1.6),
    "root of vertical spread": (0, 1.2),
    "upward": (-1, 1),
    "level": (0, 1),
    "flatness": (0, 1),
    "lightness": (-0.7, 0.7),
    "green to red": (-0.25, 0.25),
    "blue to yellow": (-0.35, 0.35),
    "root of colour spread": (0, 0.6),
    "root of depth inside the outline": (0, 1.5),
}
FEATURES = (REGION_LEVELS + 2) * len(SHAPE) + 11
_LOW, _HIGH = np.array(list(SHAPE.values()), np.float32).T
_LONGEST_COLUMN = 4.8  # metres


class PatchDescription(NamedTuple):
    """All that does not depend on the clicks."""

    features: Bytes  # (P, F): SHAPE of the patch, its regions and its neighbours; its surroundings
    hierarchy: Hierarchy
    height: Floats  # (P,) above the local floor
    has_colour: bool


def columns(level: int | None, *names: str) -> list[int]:
    """Where the features hold these parts of the SHAPE of a region, or of the patch itself."""
    first = 0 if level is None else (level + 1) * len(SHAPE)
    return [first + list(SHAPE).index(name) for name in names]


def without_colour(features: Bytes) -> Bytes:
    """As if the scan had one colour throughout."""
    grey = features.copy()
    for level in (None, *range(REGION_LEVELS + 1)):
        exists = features[:, columns(level, *SHAPE)].any(1, keepdims=True)  # neighbours may not
        grey[:, columns(level, "lightness", "green to red", "blue to yellow")] = 127 * exists
        grey[:, columns(level, "root of colour spread")] = 0
    return grey


def describe_patches(graph: Graph, boundaries: Boundaries) -> PatchDescription:
    patch_of, area = boundaries.patch_of, boundaries.area
    hierarchy, floor = together(
        partial(build_hierarchy, boundaries), partial(floor_heights, graph.coord, boundaries)
    )
    height = graph.coord[:, 2] - floor
    plan, facing = floor_plan(graph.coord, floor, boundaries)
    plan_centre = group_means(plan, np.ones_like(height), patch_of, len(area))[0]
    outline = np.sqrt(outline_distances(plan_centre, facing, area))
    usual_colour = np.median(graph.colour[:: len(height) // 2000 + 1], 0)
    moments, in_columns = together(
        partial(
            _patch_moments, graph.coord, height, graph.colour, usual_colour, patch_of, len(area)
        ),
        partial(column_features, plan, height, patch_of, len(area)),
    )
    normal = boundaries.normal
    moments[:, 13:] = np.column_stack([normal, normal[:, 2] ** 2, outline[:, 0]])
    regions = int(hierarchy.group_of[LARGE].max()) + 1
    of_regions = _shapes(*_region_moments(moments, area, hierarchy.groups, regions))
    of_patches = _shapes(moments, area)
    surroundings = [
        np.sqrt(in_columns / _LONGEST_COLUMN) * 255,
        outline[:, 1:] * 170,
    ]
    features = [
        of_patches,
        *(of_regions[region] for region in hierarchy.group_of[:REGION_LEVELS]),
        _neighbour_means(of_patches, hierarchy.neighbours()),
        *(part.astype(np.uint8) for part in surroundings),
    ]
    has_colour = bool(np.ptp(boundaries.colour, 0).max() > 1e-3)
    return PatchDescription(
        np.hstack(features), hierarchy, moments[:, 4].astype(np.float32), has_colour
    )


@kernel
def _patch_moments(
    coord: Floats, height: Floats, colour: Floats, usual: Floats, patch_of: Ints, patches: int
) -> Floats:
    """The foot, the top, and then means; the last five are left for the caller."""
    moments, count = np.zeros((patches, 18)), np.zeros(patches)
    moments[:, 0], moments[:, 1] = np.inf, -np.inf
    for node in range(len(coord)):
        patch, h = index(patch_of[node]), np.float64(height[node])
        x, y = np.float64(coord[node, 0]), np.float64(coord[node, 1])
        light = np.float64(colour[node, 0] - usual[0])
        red, yellow = np.float64(colour[node, 1] - usual[1]), np.float64(colour[node, 2] - usual[2])
        tint = light * light + red * red + yellow * yellow
        terms = (x, y, h, x * x, y * y, h * h, x * y, light, red, yellow, tint)
        moments[patch, 0], moments[patch, 1] = min(moments[patch, 0], h), max(moments[patch, 1], h)
        for term in range(11):
            moments[patch, 2 + term] += terms[term]
        count[patch] += 1
    for patch in range(patches):
        for term in range(2, 13):
            moments[patch, term] /= count[patch]
    return moments


@kernel
def _region_moments(
    moments: Floats, area: Floats, groups: Groups, regions: int
) -> tuple[Floats, Floats]:
    joined, total = np.zeros((regions, moments.shape[1])), np.zeros(regions, np.float32)
    for region in range(regions):
        foot, top, exact_total = np.inf, -np.inf, 0.0
        for patch in groups.member[groups.start[region] : groups.start[region + 1]]:
            foot, top = min(foot, moments[patch, 0]), max(top, moments[patch, 1])
            exact_total += area[patch]
            for term in range(2, moments.shape[1]):
                joined[region, term] += area[patch] * moments[patch, term]
        for term in range(2, moments.shape[1]):
            joined[region, term] /= exact_total
        joined[region, 0], joined[region, 1], total[region] = foot, top, exact_total
    return joined, total


def _shapes(moments: Floats, area: Floats) -> Bytes:
    foot, top, x, y, h, xx, yy, hh, xy, light, red, yellow, tint, *rest = moments.T
    normal_x, normal_y, upward, level, depth = rest
    xx, yy, xy = xx - x * x, yy - y * y, xy - x * y
    middle, half_gap = (xx + yy) / 2, np.sqrt((xx - yy) ** 2 / 4 + xy**2)
    variances = (
        middle + half_gap,
        middle - half_gap,
        hh - h * h,
        tint - light**2 - red**2 - yellow**2,
    )
    length, width, vertical, colour_spread = np.sqrt(np.sqrt(np.array(variances, "f").clip(0)))
    flatness = normal_x**2 + normal_y**2 + upward**2
    extent = np.log(area), h, foot, top, length, width, vertical
    shape = *extent, upward, level, flatness, light, red, yellow, colour_spread, depth
    scaled = (np.array(shape, np.float32).T - _LOW) * (255 / (_HIGH - _LOW)) + 0.25
    return np.ascontiguousarray(scaled.clip(0, 255), np.uint8)


@kernel
def _neighbour_means(shapes: Bytes, groups: Groups) -> Bytes:
    means, total = np.empty_like(shapes), np.empty(shapes.shape[1], np.float32)
    start, member, weight = groups
    for patch in range(len(shapes)):
        total[:] = 0.25
        for entry in range(start[patch], start[patch + 1]):
            for feature in range(len(total)):
                total[feature] += weight[entry] * np.float32(shapes[index(member[entry]), feature])
        for feature in range(len(total)):
            means[patch, feature] = total[feature]
    return means
