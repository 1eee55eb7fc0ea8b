"""A submission to ScanNet's 3D semantic benchmark: one NYU40 id a line, in vertex order."""

import re

import numpy as np

from bound3d_ray.errors import UsageError
from bound3d_ray.formats.datasets.scannet import NYU40
from bound3d_ray.formats.exports.scene import LabelledScene, Writer
from bound3d_ray.formats.truth import spelling


def file_stem(scene: str) -> str:
    """The benchmark wants no folders."""
    return re.sub(r".*/|_vh_clean_2$", "", scene)


def ids_of(classes: list[str]) -> list[int]:
    known = {spelling(name): number for number, name in enumerate(NYU40, 1)}
    if others := [name for name in classes if spelling(name) not in known]:
        raise UsageError(f"the class {others[0]!r} has no NYU40 id, so ScanNet cannot score it")
    return [known[spelling(name)] for name in classes]


def writers(scene: LabelledScene) -> list[Writer]:
    lines = np.array([b"%d\n" % number for number in (*ids_of(scene.classes), 0)], object)
    return [lambda stream: stream.write(b"".join(lines[scene.rows_alone().labels.label]))]
