"""LAS and LAZ. A scan that came as one keeps its header, its records and its other fields."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, count
from typing import Any, BinaryIO

import laspy
import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.errors import InputError
from bound3d_ray.formats import las
from bound3d_ray.formats.clouds import is_cloud, is_las
from bound3d_ray.formats.exports.scene import LabelledScene, Writer
from bound3d_ray.formats.scans import scan_at
from bound3d_ray.settings import ScanSettings
from bound3d_ray.store.files import list_files

_MOST_CLASSES, _MOST_IN_OLD_FORMATS = 255, 31
_FIRST_NEW_FORMAT = 6
_WITH_COLOUR = {0: 2, 1: 3, 4: 5, 6: 7, 9: 10}
_STEP = 1e-4  # metres, for a scan that came in another format


def writers(scene: LabelledScene, compressed: bool) -> list[Writer]:
    if len(scene.classes) > _MOST_CLASSES:
        raise InputError(f"{len(scene.classes)} classes, but LAS has room for {_MOST_CLASSES}")
    return [partial(_write, scene.rows_alone(), compressed)]


def _write(scene: LabelledScene, compressed: bool, stream: BinaryIO) -> None:
    colours = scene.colours()
    with _source(scene) as (header, chunks):
        is_kept, header = chunks is not None, _with_room(header, scene)
        confidence = _add_field(header, "confidence", np.float32)
        objects = None if scene.objects is None else _add_field(header, "object", np.int32)
        with laspy.LasWriter(stream, header, compressed, closefd=False) as writer:
            for start in range(0, len(scene.cloud.coord), las.CHUNK_POINTS):
                rows = np.arange(start, min(start + las.CHUNK_POINTS, len(scene.cloud.coord)))
                # LAS cannot hold the points that were passed over for their position.
                rows = rows if is_kept else rows[~np.isnan(scene.labels.boundary_distance[rows])]
                points = laspy.ScaleAwarePointRecord.zeros(len(rows), header=header)
                if chunks:
                    _copy(next(chunks), points, scene, rows)
                else:
                    points.x, points.y, points.z = scene.cloud.coord[rows].T.astype(np.float64)
                    points.return_number[:] = points.number_of_returns[:] = 1
                points.classification = scene.labels.label[rows] + 1  # 0 is `never classified`
                points[confidence] = scene.labels.confidence[rows]
                if scene.objects is not None:
                    points[objects] = scene.objects[rows]
                if colours is not None and (scene.palette is not None or not is_kept):
                    points.red, points.green, points.blue = colours[rows].T * np.uint16(257)
                writer.write_points(points)
            if header.evlrs:
                writer.write_evlrs(header.evlrs)


def _add_field(header: Any, name: str, kind: type) -> str:
    """Under `name`, or with a number after it if the scan has a field of that name."""
    taken = {field.lower() for field in header.point_format.dimension_names}
    names = chain([name], (f"{name}_{number}" for number in count(2)))
    free = next(candidate for candidate in names if candidate not in taken)
    header.add_extra_dim(laspy.ExtraBytesParams(free, kind))
    return free


@contextmanager
def _source(scene: LabelledScene) -> Iterator[tuple[Any, Iterator[Any] | None]]:
    """A header, and the source's points if it is a LAS file."""
    path = scene.record.scan
    is_folder = not is_cloud(path) and list_files(path)
    files = scan_at(path, ScanSettings()).clouds if is_las(path) or is_folder else []
    if files and is_las(files[0].path):
        with las.opened(files[0]) as reader:
            if reader.header.point_count != len(scene.cloud.coord):
                raise _changed(scene)
            yield reader.header, reader.chunk_iterator(las.CHUNK_POINTS)
        return
    header = laspy.LasHeader(version="1.4", point_format=6 if scene.cloud.colour is None else 7)
    usable = scene.cloud.coord[~np.isnan(scene.labels.boundary_distance)]
    header.offsets = np.floor(usable.min(0).astype(np.float64))
    header.scales = np.full(3, 10 ** np.round(np.log10(_STEP / scene.record.unit)))
    header.global_encoding.wkt = True  # these point formats require the flag
    yield header, None


def _with_room(source: Any, scene: LabelledScene) -> Any:
    """The header, in a point format that has room for the classes and colours."""
    header, number = copy.deepcopy(source), source.point_format.id
    if len(scene.classes) > _MOST_IN_OLD_FORMATS and number < _FIRST_NEW_FORMAT:
        number = 7 if "red" in source.point_format.dimension_names else 6
    number = _WITH_COLOUR.get(number, number) if scene.palette is not None else number
    if number != source.point_format.id:
        layout = laspy.PointFormat(number)
        layout.dimensions.extend(source.point_format.extra_dimensions)
        least = laspy.header.Version(1, 4 if number >= _FIRST_NEW_FORMAT else 2)
        header.set_version_and_point_format(max(header.version, least), layout)
    # An index of a cloud-optimised file would point at nothing here.
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if record.user_id != "copc"]
    return header


def _copy(source: Any, points: Any, scene: LabelledScene, rows: Ints) -> None:
    if not np.array_equal(np.column_stack([source.x, source.y, source.z]), scene.cloud.coord[rows]):
        raise _changed(scene)
    points.copy_fields_from(source)


def _changed(scene: LabelledScene) -> InputError:
    return InputError(f"{scene.record.scan}: changed since it was labelled; label it again")
