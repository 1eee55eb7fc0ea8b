"""Labels for a scene without clicks, from the class model alone."""

import numpy as np

from bound3d_ray.method.backends.backend import CPU
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.features import describe_patches
from bound3d_ray.method.collection.judge import Knowledge, PatchJudge
from bound3d_ray.method.collection.unclaimed import LEAST_SHARE, NO_CLAIM, unclaimed_patches
from bound3d_ray.method.geometry.graph import Graph
from bound3d_ray.method.propagation.regions import trusted
from bound3d_ray.scene import UNLABELLED, Labels, Origin
from bound3d_ray.settings import Settings

_ROUNDS = 2


def label_unclicked(
    graph: Graph,
    boundaries: Boundaries,
    settings: Settings,
    knowledge: Knowledge,
    everywhere: bool = False,
    none: int | None = None,
) -> Labels:
    """The labels index the model's classes. `everywhere` keeps the unsure ones too.

    What nobody clicked in the collection then gets the label `none`, if that is given.
    """
    patches = knowledge.patches or describe_patches(graph, boundaries)
    knowledge = knowledge._replace(patches=patches)
    judge = PatchJudge(graph, boundaries, None, settings.fill, knowledge, CPU)
    for _ in range(_ROUNDS):
        verdict = judge.advance()
    label, chance = verdict.beliefs.best()
    best = label[boundaries.patch_of]
    guesses = judge.guesses(verdict, best, chance[boundaries.patch_of])
    if everywhere:  # where the model names no class at all, the scene's commonest stands in
        best[best == UNLABELLED] = np.bincount(best[best != UNLABELLED], minlength=1).argmax()
        if knowledge.model and none is not None:
            unclaimed = unclaimed_patches(knowledge.model, patches, boundaries.area)
            is_none = unclaimed[boundaries.patch_of] & (guesses.standing < NO_CLAIM)
            best[is_none & (is_none.mean() > LEAST_SHARE)] = none
    else:
        best[~trusted(guesses.standing, judge.in_band, settings.rounds)] = UNLABELLED
    label = graph.at_points(best, UNLABELLED)
    given = (label != UNLABELLED).astype(np.uint8)
    return Labels(
        label,
        graph.at_points(guesses.reported(best != UNLABELLED), 0),
        given * np.uint8(Origin.COLLECTION),
        given,
        graph.at_points(boundaries.distance, np.nan),
        [],
    )
