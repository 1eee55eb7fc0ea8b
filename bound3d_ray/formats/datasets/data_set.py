"""What each benchmark's module provides."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bound3d_ray.formats.fields import Fields
from bound3d_ray.formats.scan_record import Scan
from bound3d_ray.scene import Truth

NamedTruth = tuple[Truth, Sequence[str]]  # with what its indices mean; nothing means --classes


class DataSet(NamedTuple):
    name: str
    looks_for: str
    classes: tuple[str, ...]
    read_truth: Callable[[Scan], NamedTruth]  # from the scan's `labels`
    read_fields: Callable[[Scan], Fields] | None = None  # where the cloud is several files
    up: str = "z"
