"""A cloud file's columns by name, and what they mean."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Bytes, Ints
from bound3d_ray.scene import UNLABELLED, Cloud, Truth

Fields = dict[str, NDArray[Any]]  # by name in lower case

RGB = ("red", "green", "blue")
_COLOUR_FIELDS = (RGB, ("r", "g", "b"), ("diffuse_red", "diffuse_green", "diffuse_blue"))
_LABEL_FIELDS = ("label", "segment", "class", "semantic", "classification")
_INSTANCE_FIELDS = ("instance", "object")
_SAMPLE_ROWS = 2000


def cloud_of(fields: Fields) -> Cloud:
    if not fields.keys() >= set("xyz"):
        raise ValueError("the points have no x, y and z")
    if not len(fields["x"]):
        raise ValueError("the file has no points")
    precision = np.result_type(np.float32, *(fields[axis].dtype for axis in "xyz"))
    return Cloud(np.stack([fields[axis] for axis in "xyz"], 1, dtype=precision), _colour(fields))


def truth_of(fields: Fields, name: str | None, first: int, classes: int) -> Truth:
    """From the field `name`, or else the usual ones. `first` is the value of the first class."""
    fields = {_plain(own): column for own, column in fields.items()}
    labels, objects = (
        next((fields[own] for own in names if own in fields), None)
        for names in ([_plain(name)] if name else _LABEL_FIELDS, _INSTANCE_FIELDS)
    )
    if labels is None:
        wanted = f"no field {name!r}" if name else "no ground truth (a `label` field)"
        remedy = "" if name else "; name some with --truth, or the field with scans.label_field"
        raise ValueError(f"{wanted} among {', '.join(fields)}{remedy}")
    segment = _indices(labels) - first
    if labels.dtype.kind == "u":  # which cannot hold -1, so that writers take the largest value
        segment[(labels == np.iinfo(labels.dtype).max) & (segment >= classes)] = UNLABELLED
    return Truth(segment, None if objects is None else _indices(objects))


def name_columns(rows: NDArray[Any], intensity_first: bool = False) -> Fields:
    """Names the columns of a table without a header: x y z, colour and normals, then a label."""
    sample = np.nan_to_num(rows[:: len(rows) // _SAMPLE_ROWS + 1].astype(float), posinf=0, neginf=0)
    sample, names = sample.clip(-1e12, 1e12), ["x", "y", "z"]
    if rows.shape[1] > 3 and (intensity_first and rows.shape[1] != 6 or _has_intensity(sample)):
        names.append("intensity")
    while (triple := sample[:, len(names) : len(names) + 3]).shape[1] == 3:
        if "nx" not in names and _is_normal(triple):
            names += ["nx", "ny", "nz"]
        elif "red" not in names and _is_colour(triple):
            names += RGB
        else:
            break
    names += ["label", "instance"] if not (sample[:, len(names) :] % 1).any() else []
    names += [f"column{number + 1}" for number in range(len(names), rows.shape[1])]
    return dict(zip(names, rows.T, strict=False))


def _is_normal(triple: NDArray[Any]) -> bool:
    return bool(np.mean(np.abs(np.linalg.norm(triple, axis=1) - 1) < 0.02) > 0.5)


def _is_colour(triple: NDArray[Any]) -> bool:
    return bool(triple.min() >= 0 and (triple.max() <= 1 or not (triple % 1).any()))


def _has_intensity(sample: NDArray[Any]) -> bool:
    """Whether colour starts one column late, as in `x y z intensity r g b`."""
    if sample.shape[1] < 7 or _is_normal(sample[:, 3:6]) or not _is_colour(sample[:, 4:7]):
        return False
    # A point's channels differ little from each other, and much from its label or intensity.
    before, after = (np.abs(sample[:, a] - sample[:, a + 1]).mean() for a in (3, 5))
    return not _is_colour(sample[:, 3:6]) or bool(before > 2 * after)


def _plain(name: str) -> str:
    return name.lower().removeprefix("scalar_").replace(" ", "_")


def _indices(column: NDArray[Any]) -> Ints:
    return np.where(np.abs(column) < 2.0**62, column, np.int64(UNLABELLED)).astype(np.int64)


def _colour(fields: Fields) -> Bytes | None:
    names = next((group for group in _COLOUR_FIELDS if fields.keys() >= {*group}), None)
    if names is None:
        return None
    colour = np.stack([fields[name] for name in names], 1)
    if colour.dtype == np.uint8:
        return colour
    with np.errstate(over="ignore"):
        values = np.nan_to_num(colour.astype(np.float32), posinf=0).clip(0)
    top = values.max()
    scale = 255 if top <= 1 and colour.dtype.kind == "f" else 1 if top <= 255 else 1 / 257
    return np.rint(values * scale).clip(0, 255).astype(np.uint8)
