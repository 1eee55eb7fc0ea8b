"""What nobody clicked anywhere in the collection."""

import numpy as np

from bound3d_ray.arrays import Bools, Floats
from bound3d_ray.method.collection.class_model import SceneModel
from bound3d_ray.method.collection.features import PatchDescription
from bound3d_ray.method.collection.hierarchy import SMALL

NO_CLAIM = 0.15  # the standing below which no clicked class has a claim to a point
LEAST_SHARE = 0.03  # of the nodes; where every object is clicked, the hardest still make up less
_MAJORITY = 0.5


def unclaimed_patches(model: SceneModel, patches: PatchDescription, area: Floats) -> Bools:
    """By the class model's votes at the patch and in the small region around it."""
    share, region = model.votes(patches.features)[1], patches.hierarchy.group_of[SMALL]
    around = np.bincount(region, share * area)[region] / patches.hierarchy.region_area[SMALL]
    return (share + around) / 2 > _MAJORITY
