"""What each writer is given, and what it gives back."""

from collections.abc import Callable
from typing import BinaryIO, NamedTuple

import numpy as np

from bound3d_ray.arrays import Bytes
from bound3d_ray.method.prepared import PreparedScene
from bound3d_ray.render.palette import class_colour
from bound3d_ray.scene import Cloud, Labels
from bound3d_ray.store.records import SceneRecord

_UNLABELLED_COLOUR = (205, 205, 205)

Writer = Callable[[BinaryIO], object]


class LabelledScene(NamedTuple):
    record: SceneRecord
    cloud: Cloud
    labels: Labels
    classes: list[str]
    by_class: bool  # whether points take their class's colour rather than the scan's
    prepare: Callable[[], PreparedScene]

    def colours(self) -> Bytes | None:
        if not self.by_class:
            return self.cloud.colour
        palette = [class_colour(index) for index in range(len(self.classes))]
        return np.array([*palette, _UNLABELLED_COLOUR], np.uint8)[self.labels.label]
