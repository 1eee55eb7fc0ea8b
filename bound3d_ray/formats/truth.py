"""Ground truth: `<scene>/segment.npy` with `instance.npy`, or a labelled scan."""

import io
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats import ply
from bound3d_ray.formats.scans import recognise
from bound3d_ray.scene import UNLABELLED, Truth
from bound3d_ray.store.files import Entry, list_files, read_bytes


class TruthFiles(NamedTuple):
    segment: Entry
    instance: Entry | None = None


def find_truth(root: str) -> dict[str, TruthFiles]:
    files = list_files(root)
    found = {s.name: TruthFiles(s.clouds[0]) for s in recognise(root, files) if len(s.clouds) == 1}
    for relative, entry in files.items():
        folder, slash, name = relative.rpartition("/")
        if name == "segment.npy":
            instance = files.get(f"{folder}{slash}instance.npy")
            found[folder or PurePosixPath(root).name] = TruthFiles(entry, instance)
    if not found:
        raise UsageError(f"{root}: found no <scene>/segment.npy and no labelled scan")
    return found


def read_truth(files: TruthFiles, points: int, classes: int) -> Truth:
    path = files.segment.path
    if path.endswith(".npy"):
        truth = Truth(
            _read_indices(path), _read_indices(files.instance.path) if files.instance else None
        )
    else:
        truth = ply.read_truth(path)
    for column, entry in zip(truth, files, strict=True):
        if column is not None and entry and len(column) != points:
            raise InputError(f"{entry.path}: {len(column):,} rows for a scan of {points:,} points")
    if truth.segment.max() >= classes:
        raise InputError(
            f"{path}: class index {truth.segment.max()}, but only {classes} are listed"
        )
    return truth._replace(segment=np.maximum(truth.segment, UNLABELLED))


def _read_indices(path: str) -> Ints:
    stream = io.BytesIO(read_bytes(path))
    try:
        values = np.lib.format.read_array(stream, allow_pickle=False).ravel()
    except (ValueError, MemoryError) as error:
        raise InputError(f"{path}: not a whole NumPy array: {error}") from error
    if values.dtype.kind not in "iuf" or not np.isfinite(values).all() or (values % 1).any():
        raise InputError(f"{path}: holds other things than whole numbers")
    return values.astype(np.int64)
