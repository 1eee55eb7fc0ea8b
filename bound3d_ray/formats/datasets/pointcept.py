"""Pointcept's folders: an array for each of a scene's columns."""

import posixpath
import re
from collections.abc import Iterator

from bound3d_ray.formats.datasets import s3dis, scannet
from bound3d_ray.formats.datasets.data_set import DataSet, NamedTruth
from bound3d_ray.formats.fields import Fields
from bound3d_ray.formats.listing import Listing
from bound3d_ray.formats.npy import fields_of, read_array, read_indices
from bound3d_ray.formats.parsing import parsing
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.scene import Truth

_PLAIN, _OF_SCANNET, _OF_S3DIS = "Pointcept", "Pointcept's ScanNet", "Pointcept's S3DIS"


def find(listing: Listing) -> Iterator[Scan]:
    for folder in listing.folders(r"coord\.npy"):
        coord, colour, segment, segment20, instance = (
            listing.file(f"{folder}/{name}.npy")
            for name in ("coord", "color", "segment", "segment20", "instance")
        )
        labels = listing.take([segment or segment20, instance] if segment or segment20 else [])
        is_s3dis = re.search(r"/Area_\d/[^/]+$", folder)
        kind = _OF_SCANNET if segment20 else _OF_S3DIS if is_s3dis else _PLAIN
        if clouds := listing.take([coord, colour] if coord else [], folder):
            yield Scan(listing.name(folder), folder, clouds, data_set=kind, labels=tuple(labels))


def _read_fields(scan: Scan) -> Fields:
    arrays = {posixpath.basename(file.path)[:-4]: read_array(file.path) for file in scan.clouds}
    with parsing(scan.path):
        return fields_of(arrays)


def _read_truth(scan: Scan) -> NamedTruth:
    truth = Truth(*(read_indices(file.path) for file in scan.labels))
    return truth, scannet.CLASSES if scan.labels[0].path.endswith("20.npy") else ()


DATA_SETS = [
    DataSet(_PLAIN, "SCENE/coord.npy", (), _read_truth, _read_fields),
    DataSet(_OF_SCANNET, "", scannet.CLASSES, _read_truth, _read_fields),
    DataSet(_OF_S3DIS, "", s3dis.CLASSES, _read_truth, _read_fields),
]
