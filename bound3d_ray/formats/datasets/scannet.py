"""ScanNet's meshes and annotations. Its `axisAlignment` is applied to neither mesh nor poses."""

import csv
import posixpath
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.errors import InputError
from bound3d_ray.formats import ply
from bound3d_ray.formats.datasets.data_set import DataSet, NamedTruth
from bound3d_ray.formats.listing import SCANNET_MESH, Listing
from bound3d_ray.formats.parsing import parsing, read_json
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.scene import UNLABELLED, Truth
from bound3d_ray.store.files import read_text

NYU40 = (  # from id 1 on
    "wall,floor,cabinet,bed,chair,sofa,table,door,window,bookshelf,picture,counter,blinds,desk,"
    "shelves,curtain,dresser,pillow,mirror,floor mat,clothes,ceiling,books,refrigerator,"
    "television,paper,towel,shower curtain,box,whiteboard,person,night stand,toilet,sink,lamp,"
    "bathtub,bag,otherstructure,otherfurniture,otherprop"
).split(",")
CLASSES = tuple(NYU40[id_ - 1] for id_ in (*range(1, 13), 14, 16, 24, 28, 33, 34, 36, 39))

_LABELS, _SEGMENTS = "_vh_clean_2.labels.ply", "_vh_clean_2.0.010000.segs.json"
_GROUPS, _TABLE = ".aggregation.json", "scannetv2-labels.combined.tsv"


def find(listing: Listing) -> Iterator[Scan]:
    for folder in listing.folders(r"[^/\n]+_vh_clean_2\.ply"):
        meshes = listing.below(folder, r"[^/]+_vh_clean_2\.ply")
        usual_path = f"{folder}/{posixpath.basename(folder)}{SCANNET_MESH}"
        if [mesh.path for mesh in meshes] == [usual_path]:
            yield Scan(listing.name(folder), usual_path, listing.take_cloud(folder))
        else:  # many scenes in one folder
            listing.take(listing.file(m.path.removesuffix(SCANNET_MESH) + _LABELS) for m in meshes)


def with_labels(listing: Listing, scan: Scan) -> Scan:
    if len(scan.clouds) != 1 or not scan.clouds[0].path.endswith(SCANNET_MESH):
        return scan
    stem = scan.clouds[0].path.removesuffix(SCANNET_MESH)
    labels, *objects = (listing.file(stem + end) for end in (_LABELS, _SEGMENTS, _GROUPS))
    objects = objects if all(objects) else []
    table = listing.shared(posixpath.dirname(stem), _TABLE) if objects and not labels else None
    return replace(scan, data_set="ScanNet", labels=tuple(listing.take([labels, *objects, table])))


def _read_truth(scan: Scan) -> NamedTruth:
    labels, segments, groups, table = (
        next((file.path for file in scan.labels if file.path.endswith(end)), "")
        for end in (_LABELS, _SEGMENTS, _GROUPS, _TABLE)
    )
    instance, categories = _read_objects(segments, groups) if groups else (None, [])
    if labels:
        with parsing(labels):
            ids = ply.read_fields(labels)["label"].astype(np.int64)
    elif table:
        known = _read_table(table)
        ids = np.array([*(known.get(category, 0) for category in categories), 0])[instance]
    else:
        raise InputError(f"{groups}: its categories need {_TABLE}, here or in a folder above")
    return Truth(np.where(ids <= len(NYU40), ids - 1, UNLABELLED), instance), NYU40


def _read_objects(segments: str, groups: str) -> tuple[Ints, list[str]]:
    """Each vertex's object, and each object's category."""
    with parsing(segments):
        ids, of_vertex = np.unique(np.array(read_json(segments)["segIndices"], int), False, True)
    owner = np.full(len(ids), UNLABELLED)
    with parsing(groups):
        objects = read_json(groups)["segGroups"]
        for number, instance in enumerate(objects):
            owner[np.isin(ids, np.array(instance["segments"], int))] = number
        return owner[of_vertex.ravel()], [str(instance["label"]) for instance in objects]


def _read_table(path: str) -> dict[str, int]:
    rows = csv.DictReader(read_text(path).splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    ids = {}
    for row in rows:
        with parsing(f"{path}, line {rows.line_num}"):
            ids[row["raw_category"]] = int(row["nyu40id"] or 0)
    return ids


DATA_SETS = [DataSet("ScanNet", f"SCENE/SCENE{SCANNET_MESH}", CLASSES, _read_truth)]
