"""NumPy's files. Nothing in them is unpickled, and no header is believed beyond the file's size."""

import math
from collections.abc import Callable
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray

from bound3d_ray.arrays import Ints
from bound3d_ray.errors import InputError
from bound3d_ray.formats.camera_paths import JUDGED_ROWS, is_camera_path
from bound3d_ray.formats.colours import RGB
from bound3d_ray.formats.column_guess import guessed_fields
from bound3d_ray.formats.fields import Fields, position_names
from bound3d_ray.formats.parsing import check_points, parsing
from bound3d_ray.store.files import Entry, reading

Shape = tuple[int, ...]

_COORD_KEYS = ("coord", "coords", "points", "xyz")
_COLOUR_KEYS = ("color", "colour", "colors", "colours", "rgb")
_MOST_COLUMNS = 16
_FEWEST_ROWS = 100  # fewer are a matrix


def _check_rows(shape: Shape) -> None:
    check_points(max(shape, default=1))


def read_array(path: str, check: Callable[[Shape], None] = _check_rows) -> NDArray[Any]:
    with reading(path) as stream, parsing(path):
        size = stream.seek(0, 2)
        stream.seek(0)
        return _array(stream, size, check)


def read_indices(path: str) -> Ints:
    values = read_array(path).ravel()
    if values.dtype.kind not in "iuf" or not (np.abs(values) < 2.0**62).all() or (values % 1).any():
        raise InputError(f"{path}: holds other things than whole numbers")
    return values.astype(np.int64)


def read_fields(file: Entry) -> Fields:
    with parsing(file.path):
        if file.path.lower().endswith(".npy"):
            return _table(read_array(file.path))
        with reading(file.path) as stream, ZipFile(stream) as archive:
            arrays = {
                _key(member.filename): _array(archive.open(member), member.file_size, _check_rows)
                for member in archive.infolist()
            }
        return fields_of(arrays)


def fields_of(arrays: Fields) -> Fields:
    """From arrays under the field's usual names: `coord`, `color`, `segment` and so on."""
    coord, colour = (
        next((arrays[key] for key in keys if key in arrays), None)
        for keys in (_COORD_KEYS, _COLOUR_KEYS)
    )
    if coord is None:
        raise ValueError(f"no array named {' or '.join(_COORD_KEYS)}")
    fields = _table(coord)
    rows = len(next(iter(fields.values())))
    if colour is not None and colour.shape not in ((rows, 3), (rows, 4)):
        raise ValueError(f"colour of the shape {colour.shape} for {rows:,} points")
    fields.update(zip(RGB, () if colour is None else colour.T, strict=False))
    per_point = {
        key.removesuffix("s"): array for key, array in arrays.items() if array.size == rows
    }
    fields.update({key: array.ravel() for key, array in per_point.items()})
    return fields


def looks_like_cloud(file: Entry) -> bool:
    """From its first bytes, since labels, poses and depth images have this suffix too."""
    try:
        with reading(file.path) as stream:
            if file.path.lower().endswith(".npz"):
                return any(_key(name) in _COORD_KEYS for name in ZipFile(stream).namelist())
            shape, by_column, dtype = _header(stream)
            if dtype.names:
                return bool(position_names([name.lower() for name in dtype.names]))
            if not _is_table(shape) or max(shape) < _FEWEST_ROWS:
                return False
            if by_column or shape[1] > _MOST_COLUMNS or dtype.kind != "f":
                return True
            width = shape[1] * dtype.itemsize
            head = stream.read(JUDGED_ROWS * width)
    except InputError:
        return True  # reading it will name the damage
    rows = np.frombuffer(head, dtype, len(head) // width * shape[1]).reshape(-1, shape[1])
    return not is_camera_path(file.path, rows)


def _key(member: str) -> str:
    return member.removesuffix(".npy").lower()


def _is_table(shape: Shape) -> bool:
    return len(shape) == 2 and 3 <= min(shape) <= _MOST_COLUMNS


def _table(array: NDArray[Any]) -> Fields:
    if array.dtype.names:
        return {name.lower(): array[name].ravel() for name in array.dtype.names}
    if not _is_table(array.shape) or array.dtype.kind not in "iuf":
        raise ValueError(f"{array.dtype} of the shape {array.shape} is no table of x, y and z")
    return guessed_fields(array.T if array.shape[1] > _MOST_COLUMNS else array)


def _header(stream: IO[bytes]) -> tuple[Shape, bool, np.dtype[Any]]:
    npy = np.lib.format
    is_old = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if is_old else npy.read_array_header_2_0)(stream)


def _array(stream: IO[bytes], size: int, check: Callable[[Shape], None]) -> NDArray[Any]:
    shape, by_column, dtype = _header(stream)
    check(shape)
    if dtype.hasobject:
        raise ValueError("holds Python objects, which are never loaded")
    wanted, left = math.prod(shape) * dtype.itemsize, size - stream.tell()
    if not 0 <= wanted <= left:
        raise ValueError(f"truncated: {left:,} of {wanted:,} bytes of the array are there")
    return np.frombuffer(stream.read(wanted), dtype).reshape(shape, order="F" if by_column else "C")
