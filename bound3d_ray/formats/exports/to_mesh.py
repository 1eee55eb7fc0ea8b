"""The scan's own mesh as PLY, with a class and an object for each face."""

import numpy as np

from bound3d_ray.arrays import Ints, index, kernel
from bound3d_ray.errors import InputError
from bound3d_ray.formats.colours import RGB
from bound3d_ray.formats.exports.scene import LabelledScene, Writer
from bound3d_ray.formats.meshes.mesh import place_samples
from bound3d_ray.formats.ply import encode_cloud
from bound3d_ray.formats.scans import read_shape, scan_at
from bound3d_ray.scene import UNLABELLED
from bound3d_ray.settings import ScanSettings


def writers(scene: LabelledScene, voxel: float) -> list[Writer]:
    record, rows = scene.record, scene.rows_alone()
    scan = scan_at(record.scan, ScanSettings())
    if not scan.clouds or not len((mesh := read_shape(scan)[0]).faces):
        raise InputError(f"{record.scan}: has no faces; --format ply exports its points")
    face = (
        place_samples(mesh, voxel / record.unit).face if record.samples else np.empty(0, np.int64)
    )
    is_same = np.array_equal(mesh.vertices.coord, rows.cloud.coord, equal_nan=True)
    if not is_same or len(face) != record.samples:
        raise InputError(f"{record.scan}: changed since it was labelled; label it again")
    start = record.points + np.searchsorted(face, np.arange(len(mesh.faces) + 1))
    label = scene.labels.label
    speaker = _speakers(mesh.faces, start, label if scene.objects is None else scene.objects)
    of_faces = {"label": np.append(label, UNLABELLED)[speaker].astype(np.int32)}
    if scene.objects is not None:
        of_faces["object"] = np.append(scene.objects, UNLABELLED)[speaker].astype(np.int32)
    if scene.palette is not None:
        of_faces |= zip(RGB, scene.palette[of_faces["label"]].T, strict=True)
    cloud, faces = rows.cloud._replace(colour=rows.colours()), (mesh.faces, of_faces)
    return [lambda stream: stream.write(encode_cloud(cloud, None, scene.legend(), faces))]


@kernel
def _speakers(faces: Ints, start: Ints, value: Ints) -> Ints:
    """For each face, a point with its commonest value, or -1 where most have none.

    A face's points are its samples, from `start`, and its corners where it has few of those.
    """
    speaker, votes = np.full(len(faces), -1), np.zeros(value.max() + 2, np.int32)
    for face in range(len(faces)):
        samples = start[face + 1] - start[face]
        count, most, given = samples + 3 * (samples < 3), 0, 0
        for sweep in range(2):  # the second clears the votes
            for n in range(count):
                point = start[face] + n if n < samples else np.int64(faces[face, n - samples])
                slot = index(value[point] + 1)
                votes[slot] = (votes[slot] + 1) * (sweep == 0)
                given += slot > 0 and sweep == 0
                if slot > 0 and votes[slot] > most:
                    most, speaker[face] = votes[slot], point
        if 2 * given < count:
            speaker[face] = -1
    return speaker
