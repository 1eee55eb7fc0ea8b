"""Whether a scan is still the one that a label file was made from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats
from bound3d_ray.errors import InputError
from bound3d_ray.formats.label_table import read_whole
from bound3d_ray.formats.scans import Scan, read_scan, scan_at
from bound3d_ray.formats.truth import TruthSource
from bound3d_ray.method.stopwatch import Stopwatch
from bound3d_ray.scans.keys import scan_version
from bound3d_ray.scans.loading import cloud_loader
from bound3d_ray.scans.remembered import reading_of
from bound3d_ray.settings import ScanSettings, Settings
from bound3d_ray.store.records import SceneRecord

_SAMPLE = 2000  # points
_FUSED_AGAIN = 0.002  # metres by which a few more keyframes move the median point
_LEAST_AGREEMENT = 0.9  # correlation; rows in another order give about none


class Comparison(NamedTuple):
    same_points: bool
    same_reading: bool  # colours, unit and up axis too, and labels that add up to their record


def compare_with_labels(
    scan: Scan, settings: Settings, record: SceneRecord, path: str
) -> Comparison:
    """`path` is the record's label file."""
    cloud, axes = cloud_loader(scan, settings, Stopwatch()).cloud()
    stored, labels = read_whole(path, list(record.labelled))
    if not scan.clouds:
        return Comparison(
            _median_distance(cloud.coord, stored.coord) * axes.unit < _FUSED_AGAIN, False
        )
    same_points = np.array_equal(cloud.coord, stored.coord, equal_nan=True)
    counts = np.bincount(labels.label + 1, minlength=len(record.labelled) + 1)[1:].tolist()
    same_rest = np.array_equal(np.asarray(cloud.colour), np.asarray(stored.colour)) and (
        axes,
        counts,
    ) == (record.axes(), list(record.labelled.values()))
    return Comparison(same_points, same_points and same_rest)


def recorded_scan(record: SceneRecord, usual: ScanSettings) -> Scan:
    """The scan as it is now, read as it was then. `usual` is for a record that does not say how."""
    return replace(scan_at(record.scan, reading_of(record, usual)), name=record.scene)


def check_rows(record: SceneRecord, coord: Floats, truth: TruthSource, usual: ScanSettings) -> None:
    """Ground truth goes by row, so it fits only while the rows are those that were labelled."""
    copy = truth if isinstance(truth, Scan) and truth.path != record.scan else None
    if copy and copy.clouds and not _same_order(read_scan(copy).coord, coord):
        raise InputError(f"{copy.path}: its rows are not in the order that was labelled")
    try:
        scan = recorded_scan(record, usual)
    except InputError:
        return  # labels may be scored where their scans are not
    may_differ = scan.clouds and scan_version(scan) != record.scan_version
    if may_differ and not np.array_equal(read_scan(scan).coord, coord, equal_nan=True):
        raise InputError(f"{record.scan}: changed since it was labelled; label it again")


def _same_order(coord: Floats, other: Floats) -> bool:
    """By the distances between the same pairs of rows, since truth may be in another frame."""
    if len(coord) != len(other):
        return True  # reading the truth says so
    pairs = np.random.default_rng(0).integers(len(coord), size=(2, _SAMPLE))
    links = np.stack([rows[pairs[0]] - rows[pairs[1]] for rows in (coord, other)])
    lengths = np.sqrt((links**2).sum(2))
    ranks = lengths[:, np.isfinite(lengths).all(0)].argsort(kind="stable").argsort()
    return bool(np.corrcoef(ranks)[0, 1] > _LEAST_AGREEMENT)


def _median_distance(coord: Floats, other: Floats) -> float:
    from scipy.spatial import KDTree

    return float(np.median(KDTree(other).query(coord[:: len(coord) // _SAMPLE + 1])[0]))
