"""A model's labels for a scene, as the scene's clicks correct them.

The model's sure places compete with the clicks as if they were clicks too. Only what a real click
wins is changed, so a correction mends its object and leaves the rest of the room alone.
"""

import copy

import numpy as np

from bound3d_ray.arrays import Bools, Ints
from bound3d_ray.method.collection.beliefs import Beliefs
from bound3d_ray.method.collection.features import PatchDescription, describe_patches
from bound3d_ray.method.collection.hierarchy import MEDIUM
from bound3d_ray.method.collection.verdict import Verdict, caution_for
from bound3d_ray.method.geometry.graph import Graph, connected
from bound3d_ray.method.geometry.grid import hash_cells
from bound3d_ray.method.geometry.groups import least_of_each
from bound3d_ray.method.geometry.nodes import spokesmen
from bound3d_ray.method.prepared import PreparedScene
from bound3d_ray.method.propagation.regions import trusted
from bound3d_ray.method.propagation.rounds import with_clicks
from bound3d_ray.scene import UNLABELLED, Labels, Origin, class_key
from bound3d_ray.settings import Settings

_ANCHOR_CELL, _LEAST_ANCHORED = 1.5, 0.1  # metres, and square metres
_BESIDE, _WITHIN_REGION = 0.5, 2.5  # metres within which a click refutes the model's places
_SURE = 0.8  # the scorer takes the model's places for clicks, which makes it bold


def corrected(
    scene: PreparedScene,
    start: tuple[Labels, list[str]],
    clicks: tuple[Ints, Ints, list[str]],
    settings: Settings,
    patches: PatchDescription | None = None,
) -> tuple[Labels, list[str]]:
    """`start` is a model's labels, `clicks` are points and labels, and each has its classes."""
    (predicted, classes), (points, labels, clicked) = start, clicks
    names = {class_key(name): name for name in (*classes, *clicked)}
    number = np.array([[*names].index(class_key(name)) for name in clicked], np.int32)
    labels, sure = number[labels], _sure_part(scene, predicted, settings)
    if not len(points):
        return sure, list(names.values())
    graph, patches = scene.graph, patches or describe_patches(*scene)
    anchors = _anchors(scene, patches, sure)
    anchors = anchors[~_are_refuted(scene, patches, predicted.label, anchors, points, labels)]
    sources, first = np.unique(np.r_[points, anchors], return_index=True)
    given = np.r_[labels, sure.label[anchors]][first].astype(np.int32)
    spread = scene.label(sources, given, settings, patches=patches)
    is_won = _joined_to(graph, spread.label, points) & (spread.label != sure.label)
    is_won &= spread.confidence >= _SURE
    spread.origin[anchors] = Origin.FILL
    columns = (np.where(is_won, new, old) for new, old in zip(spread[:-1], sure[:-1], strict=True))
    return with_clicks(Labels._make([*columns, []]), points, labels), list(names.values())


def _sure_part(scene: PreparedScene, predicted: Labels, settings: Settings) -> Labels:
    """By the rule for a scene without clicks, unless that has already left some points open."""
    if (predicted.label[~np.isnan(predicted.boundary_distance)] == UNLABELLED).any():
        return copy.deepcopy(predicted)
    label, confidence = predicted.label, predicted.confidence
    verdict = Verdict(Beliefs(label[:, None], confidence[:, None]), np.zeros_like(confidence))
    caution = caution_for(0, 0, True, scene.graph.noise)
    standing = (confidence ** verdict.powers(np.ones_like(confidence), caution)).astype(np.float32)
    kept = trusted(standing, np.isfinite(predicted.boundary_distance), settings.rounds)
    return predicted._replace(
        label=np.where(kept, label, np.int32(UNLABELLED)),
        confidence=np.where(kept, confidence, standing),
        origin=np.where(kept, predicted.origin, np.uint8(Origin.NONE)),
        round=kept.astype(np.uint8),
    )


def _anchors(scene: PreparedScene, patches: PatchDescription, sure: Labels) -> Ints:
    """The surest point of each class in each piece of a region."""
    boundaries, point = scene.boundaries, spokesmen(scene.graph, sure)
    nodes = np.flatnonzero(sure.label[point] != UNLABELLED)
    patch, point = boundaries.patch_of[nodes], point[nodes]
    cell = hash_cells(boundaries.centre, _ANCHOR_CELL)[1].astype(np.int64)
    piece = np.unique(cell << 32 | patches.hierarchy.group_of[MEDIUM], return_inverse=True)[1]
    group = np.unique(piece[patch] << 32 | sure.label[point], return_inverse=True)[1]
    area = np.bincount(group, (boundaries.area / np.bincount(boundaries.patch_of))[patch])
    merit = sure.confidence[point] + boundaries.distance[nodes].clip(max=0.1)
    return point[least_of_each(group, -merit)[area > _LEAST_ANCHORED]]


def _are_refuted(
    scene: PreparedScene,
    patches: PatchDescription,
    predicted: Ints,
    anchors: Ints,
    points: Ints,
    labels: Ints,
) -> Bools:
    """Whether a click nearby has found the model wrong about the anchor's class."""
    graph, refuted = scene.graph, np.zeros(len(anchors), np.bool_)
    region = patches.hierarchy.group_of[MEDIUM][scene.boundaries.patch_of][graph.node_of_point]
    for click in points[predicted[points] != labels]:
        apart = np.linalg.norm(graph.points[anchors] - graph.points[click], axis=1)
        reach = np.where(region[anchors] == region[click], _WITHIN_REGION, _BESIDE)
        refuted |= (predicted[anchors] == predicted[click]) & (apart < reach)
    return refuted


def _joined_to(graph: Graph, label: Ints, points: Ints) -> Bools:
    """The points that a chain of their own label joins to one of the `points`."""
    of_node = np.empty(len(graph.coord) + 1, np.int32)
    for rows in (..., points):
        of_node[graph.node_of_point[rows]] = label[rows]
    node, slot = np.nonzero(of_node[graph.neighbours] == of_node[:-1, None])
    piece = connected(len(graph.coord), node.astype(np.int32), graph.neighbours[node, slot])
    return graph.at_points(np.isin(piece, piece[graph.node_of_point[points]]), False)
