"""ScanNet's lists of annotated points, such as `points20`: `torch.save` of arrays by scene.

No class that the file names is ever imported. Stand-ins keep what NumPy would have been given.
"""

import io
import pickle
import struct
from collections import OrderedDict
from typing import Any
from zipfile import ZipFile

import numpy as np

from bound3d_ray.store.files import naming_failures, read_bytes, read_range

_PICKLE, _ZIP = b"\x80\x02", b"PK\x03\x04"
_PREAMBLE = 3  # pickles before the content: a magic number, a version, and the machine
_LARGEST = 1 << 28  # bytes


class _Recorded:
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Loader(pickle._Unpickler):  # the C one sizes its memo by numbers in the file
    dispatch = dict(pickle._Unpickler.dispatch)
    del dispatch[pickle.BYTEARRAY8[0]]  # it takes its memory before it reads

    def find_class(self, module: str, name: str) -> Any:
        match module.split(".")[0], name:
            case "numpy", "_reconstruct" | "ndarray" | "dtype":
                return _Recorded
            case "_codecs", "encode":
                return lambda text, _: text.encode("latin-1")
            case "collections", "OrderedDict":
                return OrderedDict
        raise ValueError(f"holds a {module}.{name}, but only arrays of numbers are loaded")


def is_point_list(path: str) -> bool:
    return not path.lower().endswith((".csv", ".txt", ".xlsx", ".ods")) and read_range(
        path, 0, len(_ZIP)
    ).startswith((_PICKLE, _ZIP))


def read_point_lists(path: str) -> dict[str, tuple[int, ...]]:
    data = read_bytes(path)
    with naming_failures(path):
        try:
            stream = io.BytesIO(_unzipped(data) if data.startswith(_ZIP) else data)
            for _ in range(1 if data.startswith(_ZIP) else _PREAMBLE + 1):
                lists = _Loader(stream).load()
        except (pickle.PickleError, EOFError, KeyError, struct.error) as error:
            raise ValueError("damaged or truncated list of points") from error
        return {str(scene): _indices(array) for scene, array in lists.items()}


def _unzipped(data: bytes) -> bytes:
    archive = ZipFile(io.BytesIO(data))
    for member in archive.infolist():
        if member.filename.endswith("/data.pkl") and member.file_size < _LARGEST:
            return archive.read(member)
    raise ValueError("neither a CSV file nor one of ScanNet's lists of points")


def _indices(array: Any) -> tuple[int, ...]:
    if isinstance(array, _Recorded):
        *_, kind, _, content = array.state
        dtype = np.dtype(kind.state[1] + kind.arguments[0])
        array = np.frombuffer(content, dtype).tolist() if dtype.kind in "iu" else [None]
    if not all(isinstance(index, int) for index in array):
        raise ValueError("holds other things than whole numbers")
    return tuple(array)
