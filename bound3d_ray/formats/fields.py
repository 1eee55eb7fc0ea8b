"""A cloud file's columns by name, and what they mean."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Ints
from bound3d_ray.formats.colours import colour_of
from bound3d_ray.scene import UNLABELLED, Cloud, Truth

Fields = dict[str, NDArray[Any]]  # by name in lower case

_POSITION_FIELDS = (
    ("x", "y", "z"),
    *(
        (east, north, up)
        for east, north in (("easting", "northing"), ("east", "north"), ("e", "n"))
        for up in ("elevation", "height", "altitude", "z", "h")
    ),
)
_AROUND_AXIS = re.compile(r"[\W_]*((points?|pos|position|coords?|coordinates?|cartesian)[\W_]*)+")
_OTHER_FIELDS = re.compile(r"n[xyz]|.*(normal|intens|reflect|return|time).*")
_LABEL_FIELDS = ("label", "segment", "class", "semantic", "classification")
_INSTANCE_FIELDS = ("instance", "object")


def position_names(names: Collection[str]) -> tuple[str, ...] | None:
    """The fields that hold x, y and z, also as in `pos_x` or `Easting`."""
    by_axis = {_AROUND_AXIS.sub("", name): name for name in names} | {name: name for name in names}
    axes = next((axes for axes in _POSITION_FIELDS if by_axis.keys() >= {*axes}), None)
    return tuple(by_axis[axis] for axis in axes) if axes else None


def has_known_meaning(name: str, names: Collection[str]) -> bool:
    known = (*(position_names(names) or ()), *_LABEL_FIELDS, *_INSTANCE_FIELDS)
    return name in known or bool(_OTHER_FIELDS.fullmatch(name))


def cloud_of(fields: Fields) -> Cloud:
    if not (names := position_names(fields)):
        raise ValueError(f"the points have no x, y and z, only {', '.join(fields)}")
    axes = [fields[name] for name in names]
    for name, axis in zip(names, axes, strict=True):
        if axis.dtype.kind not in "iuf":
            raise ValueError(f"its column {name!r} holds no numbers")
    if not len(axes[0]):
        raise ValueError("the file has no points")
    precision = np.result_type(np.float32, *(axis.dtype for axis in axes))
    return Cloud(np.stack(axes, 1, dtype=precision), colour_of(fields))


def truth_of(fields: Fields, name: str | None, first: int, classes: int) -> Truth:
    """From the field `name`, or else the usual ones. `first` is the value of the first class."""
    fields = {_plain(spelling): column for spelling, column in fields.items()}
    labels, objects = (
        next((fields[spelling] for spelling in names if spelling in fields), None)
        for names in ([_plain(name)] if name else _LABEL_FIELDS, _INSTANCE_FIELDS)
    )
    if labels is None:
        wanted = f"no field {name!r}" if name else "no ground truth (a `label` field)"
        remedy = "" if name else "; name some with --truth, or the field with scans.label_field"
        raise ValueError(f"{wanted} among {', '.join(fields)}{remedy}")
    if labels.dtype.kind in "SU":
        raise ValueError("its labels are words or missing; give them as indices into --classes")
    if objects is not None and objects.dtype.kind in "SU":
        objects = None
    segment = _indices(labels) - first
    if labels.dtype.kind == "u":  # which cannot hold -1, so that writers take the largest value
        segment[(labels == np.iinfo(labels.dtype).max) & (segment >= classes)] = UNLABELLED
    return Truth(segment, None if objects is None else _indices(objects))


def _plain(name: str) -> str:
    return name.lower().removeprefix("scalar_").replace(" ", "_")


def _indices(column: NDArray[Any]) -> Ints:
    return np.where(np.abs(column) < 2.0**62, column, np.int64(UNLABELLED)).astype(np.int64)
