"""Prints the weights for method/objects/same_object.py: `python -m scripts.fit_objects`.

`scannet` is left out, though `rescans` has other scans of some of its rooms. So is `s3dis`,
whose truth takes objects that touch for one.
"""

import numpy as np

from benchmarks.objects import labelled
from bound3d_ray.method.objects.find import find_grounds
from bound3d_ray.method.objects.parts import find_parts
from scripts.scorer_fitting.networks import fit_logistic

REPEATS = {(1, 0): 2, (1, 6): 3, (2, 0): 1}  # by clicks on an object, and corrections a room

terms, same = [], []
for name in ("rescans", "tango", "apartment", "phone"):
    for habit, repeats in REPEATS.items():
        for room, labels in labelled(name, *habit):
            parts = find_parts(room.graph, room.boundaries, labels)
            points, *_, pairs = find_grounds(room.boundaries, parts, labels)
            terms += [pairs.terms] * repeats
            same += [np.equal(*room.truth.instance[points][pairs.clicks])] * repeats
print(tuple(fit_logistic(np.vstack(terms), np.concatenate(same)).round(2).tolist()))
