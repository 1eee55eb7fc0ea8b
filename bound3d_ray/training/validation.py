"""Scores on scenes that training leaves out, against their clicks and their spread labels."""

from typing import Any

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.method.collection.features import describe_patches
from bound3d_ray.method.metrics import confusion, score
from bound3d_ray.scene import UNLABELLED, Origin
from bound3d_ray.training.inference import Ensemble
from bound3d_ray.training.progress import SceneState, Training
from bound3d_ray.training.sample_table import read_sample
from bound3d_ray.training.scenes import open_scene


def count_scene(training: Training, name: str, state: SceneState, model: Ensemble) -> Ints:
    """Two confusion matrices: of the nodes that have a label, and of the clicked ones."""
    sample = read_sample(training.store.sample(name, 0), classes := training.with_none())
    patches = describe_patches(*open_scene(training, name, state)[1])
    best = model.likeliest(sample.surface, patches, len(training.classes), model.settings.abstain)[
        0
    ]
    clicked = sample.origin == Origin.CLICK
    # Where the model has no `none`, the few nodes that were taken for it prove nothing.
    label = np.where(sample.label < model.network.classes, sample.label, UNLABELLED)
    return np.stack([confusion(label[rows], best[rows], len(classes)) for rows in (..., clicked)])


def validation_scores(training: Training, counts: Ints, step: int, scenes: int) -> dict[str, Any]:
    """As summary.json holds them, in percent."""
    classes = training.with_none()
    of_labels = score(counts, classes, scenes, np.arange(len(classes)) < len(training.classes))
    clicks, right = counts[1, 1:].sum(1), counts[1].diagonal()[1:]

    def percent(part: int, whole: int) -> float | None:
        return round(100 * int(part) / int(whole), 1) if whole else None

    by_class = {
        name: {
            "iou": of_labels.classes[name].iou,
            "clicks": int(clicks[number]),
            "clicks_right": percent(right[number], clicks[number]),
        }
        for number, name in enumerate(classes)
        if name in of_labels.classes
    }
    return {
        "step": step,
        "miou": of_labels.miou,
        "clicks_right": percent(right.sum(), clicks.sum()),
        "classes": by_class,
    }
