"""Ground truth: `<scene>/segment.npy` with `instance.npy`, or a labelled scan."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.clouds import is_las
from bound3d_ray.formats.fields import truth_of
from bound3d_ray.formats.layouts import DATA_SETS, list_scans, recognise
from bound3d_ray.formats.npy import read_indices
from bound3d_ray.formats.parsing import parsing
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.formats.scans import read_fields
from bound3d_ray.scene import UNLABELLED, Truth
from bound3d_ray.settings import ScanSettings
from bound3d_ray.store.files import Entry

_DEFAULTS = ScanSettings()


class TruthFiles(NamedTuple):
    segment: Entry
    instance: Entry | None = None

    @property
    def path(self) -> str:
        return self.segment.path


TruthSource = TruthFiles | Scan


def find_truth(root: str, settings: ScanSettings = _DEFAULTS) -> dict[str, TruthSource]:
    listing = list_scans(root)
    found: dict[str, TruthSource] = {s.name: s for s in recognise(listing, settings) if s.clouds}
    for file in listing.left("/segment.npy"):
        folder = posixpath.dirname(file.path)
        name = posixpath.basename(folder) if listing.is_one_file else listing.name(folder)
        found[name] = TruthFiles(file, listing.file(f"{folder}/instance.npy"))
    if not found:
        raise UsageError(f"{root}: found no <scene>/segment.npy and no labelled scan")
    return found


def classes_of(sources: Iterable[TruthSource]) -> list[str] | None:
    """A data set's own list, if they all share one."""
    kinds = {source.data_set if isinstance(source, Scan) else None for source in sources}
    lists = {DATA_SETS[kind].classes if kind else () for kind in kinds}
    return (list(lists.pop()) or None) if len(lists) == 1 else None


def read_truth(source: TruthSource, points: int, classes: Sequence[str]) -> Truth:
    if isinstance(source, TruthFiles):
        files = [entry.path for entry in source if entry]
        truth = Truth(*map(read_indices, files))
    else:
        files = [entry.path for entry in source.labels[:2]] or [source.path]
        truth = _of_scan(source, classes)
    for column, path in zip(truth, (files[0], files[-1]), strict=True):
        if column is not None and len(column) != points:
            raise InputError(f"{path}: {len(column):,} rows for a scan of {points:,} points")
    _check_range(truth, len(classes), files[0])
    return truth._replace(segment=np.maximum(truth.segment, UNLABELLED))


def _check_range(truth: Truth, classes: int, path: str) -> None:
    if (top := truth.segment.max(initial=0)) >= classes:
        raise InputError(f"{path}: class index {top}, but only {classes} are listed")


def _of_scan(scan: Scan, classes: Sequence[str]) -> Truth:
    data_set, field = DATA_SETS.get(scan.data_set or ""), scan.settings.label_field
    if not scan.clouds:
        raise InputError(f"{scan.path}: frames have no ground truth; name some with --truth")
    if field or not (data_set and scan.labels):
        first = scan.settings.first_label
        if first is None:  # in LAS, 0 means never classified
            first = int(
                is_las(scan.clouds[0].path) and (field or "").lower() in ("", "classification")
            )
        with parsing(scan.clouds[0].path):
            return truth_of(read_fields(scan), field, first, len(classes))
    truth, names = data_set.read_truth(scan)
    if not names:
        return truth
    _check_range(truth, len(names), scan.labels[0].path)
    index = _indices_by_name(data_set.classes, classes)
    lookup = np.array([*(index.get(spelling(name), UNLABELLED) for name in names), UNLABELLED])
    if lookup.max() == UNLABELLED:
        raise InputError(f"{scan.path}: --classes has none of {', '.join(data_set.classes)}")
    return truth._replace(segment=lookup[np.maximum(truth.segment, UNLABELLED)])


def _indices_by_name(built_in: Sequence[str], classes: Sequence[str]) -> dict[str, int]:
    """A list as long as the data set's, which moves none of its names, renames the others."""
    published, listed = [*map(spelling, built_in)], [*map(spelling, classes)]
    renames = len(published) == len(listed) and all(
        name == usual or name not in published
        for name, usual in zip(listed, published, strict=True)
    )
    return {name: index for index, name in enumerate(published if renames else listed)}


def spelling(name: str) -> str:
    """What the published lists of one data set's classes have in common."""
    return re.sub(r"[\s_-]", "", name.lower()).replace("refridg", "refrig")
