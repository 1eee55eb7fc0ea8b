"""Tensors with a JSON description, as safetensors: loading one runs no code."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from bound3d_ray.errors import InputError
from bound3d_ray.store.files import read_bytes, read_range, write_bytes

FORMAT_VERSION = 2
Write = Callable[[str, bytes], object]

_KEY = "bound3d"
_LONGEST_METADATA = 1 << 24  # the format allows 100 MB, so a longer description becomes a tensor


def write_tensors(
    path: str,
    tensors: Mapping[str, Tensor],
    description: dict[str, Any],
    write: Write = write_bytes,
) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, **description})
    if len(text) > _LONGEST_METADATA:
        plain[_KEY], text = torch.frombuffer(bytearray(text, "ascii"), dtype=torch.uint8), ""
    write(path, safetensors.torch.save(plain, {_KEY: text}))


def read_tensors(path: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    data = read_bytes(path)
    with _whole(path):
        tensors = safetensors.torch.load(data)
    tensors.pop(_KEY, None)
    return tensors, _description(path, lambda start, length: data[start : start + length])


def read_description(path: str) -> dict[str, Any]:
    """It fetches no tensor."""
    return _description(path, lambda start, length: read_range(path, start, length))


def _description(path: str, read: Callable[[int, int], bytes]) -> dict[str, Any]:
    with _whole(path):
        # The library gives the metadata of files on disk only.
        length = int.from_bytes(read(0, 8), "little")
        header = json.loads(read(8, min(length, 8 * _LONGEST_METADATA)))
        if not (text := header["__metadata__"][_KEY]):
            start, end = header[_KEY]["data_offsets"]
            text = read(8 + length + start, end - start)
        description = json.loads(text)
        newer = description.pop("format_version") > FORMAT_VERSION
    if newer:
        raise InputError(f"{path}: written by a later release; upgrade bound3d_ray to open it")
    return description


@contextmanager
def _whole(path: str) -> Iterator[None]:
    try:
        yield
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path}: not a whole bound3d checkpoint: {error}") from error
