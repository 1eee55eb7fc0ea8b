"""Labels for a scene without clicks, from the class model alone."""

import numpy as np

from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.collection.judge import Knowledge, PatchJudge
from bound3d_ray.method.geometry.graph import Graph, dissent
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
) -> Labels:
    """The labels index the model's classes. `everywhere` keeps the unsure ones too."""
    judge = PatchJudge(graph, boundaries, None, settings, knowledge)
    for _ in range(_ROUNDS):
        beliefs = judge.advance(None)
    best, chance = (column[:, 0][boundaries.patch_of] for column in beliefs)
    in_band = np.isfinite(boundaries.distance)
    confidence = judge.scorer.node_confidence(chance, dissent(best, graph.neighbours), in_band)
    if everywhere:
        best[best == UNLABELLED] = np.bincount(best[best != UNLABELLED], minlength=1).argmax()
    else:
        best[~trusted(confidence, in_band, settings.rounds)] = UNLABELLED
    label = graph.at_points(best, UNLABELLED)
    given = (label != UNLABELLED).astype(np.uint8)
    return Labels(
        label,
        graph.at_points(confidence, 0),
        given * np.uint8(Origin.COLLECTION),
        given,
        graph.at_points(boundaries.distance, np.nan),
        [],
    )
