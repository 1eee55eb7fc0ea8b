"""What each writer is given, and what it gives back."""

from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from bound3d_ray.arrays import Bytes, Ints
from bound3d_ray.method.prepared import PreparedScene
from bound3d_ray.scene import Cloud, Labels
from bound3d_ray.store.records import SceneRecord

Writer = Callable[[BinaryIO], object]


class LabelledScene(NamedTuple):
    record: SceneRecord
    cloud: Cloud
    labels: Labels
    classes: list[str]
    palette: Bytes | None  # for the classes, if points take those colours rather than the scan's
    prepare: Callable[[], PreparedScene]  # with any samples of a mesh's faces, after the rows
    objects: Ints | None  # label files from before 0.5 have none

    def rows_alone(self) -> "LabelledScene":
        """Without the samples of a mesh's faces."""
        rows = slice(self.record.points)
        objects = None if self.objects is None else self.objects[rows]
        return self._replace(
            cloud=self.cloud.take(rows), labels=self.labels.take(rows), objects=objects
        )

    def colours(self) -> Bytes | None:
        return self.cloud.colour if self.palette is None else self.palette[self.labels.label]

    def legend(self) -> list[str]:
        return [f"label {index} {name}" for index, name in enumerate(self.classes)]
