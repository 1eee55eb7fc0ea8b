"""Clicks that look wrong: the surface beneath them is typical of another class, not of theirs."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from bound3d_ray.arrays import Floats, Ints
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.nodes import Nodes

# How much each trait varies within a class: heights of the click and of its surface's ends in
# metres, the normal's z, log area, flatness, and CIELAB / 100.
_WIDTHS = np.array([0.4, 0.5, 0.5, 0.4, 1.5, 0.4, 0.4, 0.12, 0.16])
TRAITS = len(_WIDTHS)
_ODDS = 25  # for another class, from which a click is flagged
_BACKGROUND = 0.02  # likeness that every class gets, so that an odd click is not a wrong one
_LEAST_CLICKS = 4  # a class with fewer has no typical look
_EXAMPLES, _LEAST_EXAMPLES = 3000, 10  # in all, and of one class
_BLOCK = 1000


def click_traits(nodes: Nodes, boundaries: Boundaries, points: Ints) -> Floats:
    """(K, TRAITS), for rows of the scan."""
    height = nodes.coord[:, 2] - np.quantile(nodes.coord[:, 2], 0.02)
    surface = boundaries.surface_of[boundaries.patch_of]
    top, bottom = np.full((2, surface.max() + 1), [[-np.inf], [np.inf]], height.dtype)
    np.maximum.at(top, surface, height)
    np.minimum.at(bottom, surface, height)
    node = nodes.node_of_point[points]
    patch = boundaries.patch_of[node]
    return np.column_stack(
        [
            height[node],
            top[surface[node]],
            bottom[surface[node]],
            boundaries.normal[patch, 2],
            np.log(boundaries.surface_area[patch]),
            boundaries.structure[patch],
            boundaries.colour[patch],
        ]
    )


def likelier_classes(traits: Floats, names: Sequence[str], first: int = 0) -> dict[int, str]:
    """Of the clicks from `first` on, the doubtful ones with the class that each resembles.

    Each click is judged by all the others, so a larger collection judges better.
    """
    classes, label, counts = np.unique(names, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        return {}
    each = np.minimum(counts, max(_EXAMPLES // len(classes), _LEAST_EXAMPLES))
    by_class = np.split(np.argsort(label, kind="stable"), np.cumsum(counts)[:-1])
    examples = np.concatenate(
        [own[np.arange(n) * len(own) // n] for own, n in zip(by_class, each, strict=True)]
    )
    scaled, flagged = traits / _WIDTHS, dict[int, str]()
    judged = first + np.flatnonzero(counts[label[first:]] >= _LEAST_CLICKS)
    for block in np.array_split(judged, len(judged) // _BLOCK + 1):
        nearness = 1 / (1 + cdist(scaled[block], scaled[examples], "sqeuclidean") / 4)
        likeness = np.square(np.square(nearness)) * (block[:, None] != examples)
        support = np.add.reduceat(likeness, np.cumsum(each) - each, 1) * (counts / each)
        own = support[np.arange(len(block)), label[block]]
        doubtful = support.max(1) + _BACKGROUND > _ODDS * (own + _BACKGROUND)
        likelier = classes[support[doubtful].argmax(1)]
        flagged |= zip(block[doubtful].tolist(), likelier.tolist(), strict=True)
    return flagged
