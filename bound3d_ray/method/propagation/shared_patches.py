"""Patches clicked by several classes. No boundary parts them, so only nearness can."""

import numpy as np

from bound3d_ray.arrays import Floats, Ints, as_type, library, precise
from bound3d_ray.method.backends.backend import Backend
from bound3d_ray.method.backends.claims import Sources
from bound3d_ray.method.backends.cpu.dijkstra import MOST_CLASSES
from bound3d_ray.method.geometry.groups import group_members


class SharedPatches:
    def __init__(self, coord: Floats, patch_of: Ints, clicks: Sources, backend: Backend) -> None:
        """Measures each of their nodes against each of their classes."""
        put, clicked = backend.put, patch_of[clicks.place].astype(np.int64)
        pairs, pair_of = np.unique(clicked * MOST_CLASSES + clicks.label, return_inverse=True)
        is_shared = np.bincount(pairs // MOST_CLASSES, minlength=patch_of.max() + 1) > 1
        nodes = np.flatnonzero(is_shared.take(patch_of))
        start, order = group_members(patch_of[nodes], len(is_shared))
        nodes = nodes[order]
        click_start, click_order = group_members(pair_of.astype(np.int32), len(pairs))
        self._nodes, self._patch = put(nodes), put(patch_of[nodes].astype(np.int64))
        places, marks = put(coord)[self._nodes], put(coord[clicks.place[click_order]])
        shared, distances = np.flatnonzero(is_shared[pairs // MOST_CLASSES]), [put(np.zeros(0))]
        for pair, patch in zip(shared, pairs[shared] // MOST_CLASSES, strict=True):
            own = marks[click_start[pair] : click_start[pair + 1]]
            distances.append(backend.distance_to_few(places[start[patch] : start[patch + 1]], own))
        self._pairs = put(pairs[shared])
        self._nearness = (library(places).concatenate(distances) + 0.05) ** -2
        # A node's nearness to a class lies at the pair's offset plus the node's rank in its patch.
        self._offset = put(np.cumsum([len(part) for part in distances]))
        self._rank = put(np.arange(len(nodes)) - start[patch_of[nodes]])

    def divide(self, claimed: Ints, share: Floats, label: Ints, confidence: Floats) -> None:
        """Rewrites these patches' nodes, from the patches' `claimed` classes and their `share`."""
        if not len(self._nodes):
            return
        xp, claimed, share = library(share), claimed[self._patch], share[self._patch]
        asked = self._patch[:, None] * MOST_CLASSES + claimed
        pair = xp.searchsorted(self._pairs, asked).clip(0, len(self._pairs) - 1)
        is_clicked = (self._pairs[pair] == asked) & (claimed >= 0)
        rows = xp.arange(len(share), device=share.device)
        rows = rows[is_clicked[rows, share.argmax(1)]]
        place = (self._offset[pair] + self._rank[:, None]) * is_clicked
        share = precise(share * is_clicked)[rows]
        weight = share * self._nearness[place[rows]]
        label[self._nodes[rows]] = claimed[rows, weight.argmax(1)]
        divided = share.sum(1) * xp.amax(weight, 1) / weight.sum(1)
        confidence[self._nodes[rows]] = as_type(divided, "float32")
