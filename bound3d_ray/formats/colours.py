"""A cloud's colours as bytes, under whatever names and at whatever scale its file has them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Bytes

RGB = ("red", "green", "blue")
PACKED = ("rgb", "rgba")
_USUAL_NAMES = (RGB, ("r", "g", "b"), ("diffuse_red", "diffuse_green", "diffuse_blue"))
_HARMONICS = ("f_dc_0", "f_dc_1", "f_dc_2")  # of Gaussian splats
_FIRST_HARMONIC = 0.2820948
_SAMPLE_ROWS = 5000


def colour_names(names: Collection[str]) -> tuple[str, ...] | None:
    """The fields that hold red, green and blue."""
    spellings = (*_USUAL_NAMES, *(triple for name in names for triple in _siblings(name)))
    return next((triple for triple in spellings if all(name in names for name in triple)), None)


def _siblings(name: str) -> Iterator[tuple[str, ...]]:
    """What the channels are called if this is red, as in `Rf`, `colorRed` or `color_0`."""
    for red in re.finditer("red|r", name):
        channels = RGB if red[0] == "red" else "rgb"
        yield tuple(name[: red.start()] + channel + name[red.end() :] for channel in channels)
    if numbered := re.fullmatch(r"(.*(?:colou?rs?|rgba?)[\W_]?)([01])", name):
        yield tuple(f"{numbered[1]}{int(numbered[2]) + step}" for step in range(3))


def colour_of(fields: Mapping[str, NDArray[Any]]) -> Bytes | None:
    if names := colour_names(fields):
        return colour_bytes([fields[name] for name in names])
    if all(name in fields for name in _HARMONICS):
        harmonics = np.nan_to_num(np.stack([fields[name] for name in _HARMONICS], 1)).clip(-2, 2)
        return np.rint(255 * (0.5 + _FIRST_HARMONIC * harmonics)).clip(0, 255).astype(np.uint8)
    packed = (fields[name] for name in PACKED if name in fields)
    return next((unpacked(column) for column in packed if column.dtype.kind in "iuf"), None)


def colour_bytes(channels: Sequence[NDArray[Any]]) -> Bytes:
    """Most of the values set the scale, so that an odd one is clipped and changes no other."""
    colour = np.stack(channels, 1)
    if colour.dtype.kind == "i" and colour.itemsize <= 2:  # unsigned values, declared as signed
        colour = colour.view(f"u{colour.itemsize}")
    if colour.dtype == np.uint8:
        return colour
    sample = colour[:: len(colour) // _SAMPLE_ROWS + 1].astype(float)
    lit = sample[(sample > 0) & (sample < 65535)]  # both ends also stand for a missing colour
    bright = np.sort(lit)[len(lit) * 3 // 4] if len(lit) else 255
    with np.errstate(over="ignore"):
        values = np.nan_to_num(colour.astype(np.float32), copy=False, posinf=0)
        if bright < 2 and colour.dtype.kind == "f":
            values *= 255
        elif bright >= 512:
            values //= 256
    return np.rint(values, out=values).clip(0, 255, out=values).astype(np.uint8)


def unpacked(packed: NDArray[Any], has_exponents: bool = False) -> Bytes:
    """From 32 bits a point, which text holds as a whole number or as the float that they are."""
    if packed.dtype == np.float64:
        with np.errstate(invalid="ignore", over="ignore"):
            of_whole, of_float = packed.astype("i8").astype("u4"), packed.astype("f4").view("u4")
            is_whole = (packed % 1 == 0) & (packed >= -(2**31)) & (packed < 2**32)
        # Large floats are whole too. The right reading gives all points the same alpha.
        alpha, float_alpha = of_whole >> 24, of_float >> 24
        is_plain = not np.ptp(alpha) and (alpha[0] == 255 or not has_exponents)
        is_whole &= bool(is_plain or np.ptp(float_alpha))
        packed = np.where(is_whole, of_whole, of_float)
    bits = packed.astype("f4").view("u4") if packed.dtype.kind == "f" else packed.astype("u4")
    return np.stack([(bits >> shift).astype(np.uint8) for shift in (16, 8, 0)], 1)
