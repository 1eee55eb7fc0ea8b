"""Tensors with a JSON description, as safetensors: loading one runs no code."""

import json
from collections.abc import Mapping
from typing import Any

import safetensors.torch
from torch import Tensor

from bound3d_ray.errors import InputError
from bound3d_ray.store.files import read_bytes, write_bytes

FORMAT_VERSION = 1


def write_tensors(path: str, tensors: Mapping[str, Tensor], description: dict[str, Any]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = json.dumps({"format_version": FORMAT_VERSION, **description})
    write_bytes(path, safetensors.torch.save(plain, {"bound3d": text}))


def read_tensors(path: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    data = read_bytes(path)
    try:
        tensors = safetensors.torch.load(data)
        # The library gives the metadata of files on disk only.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        description = json.loads(header["__metadata__"]["bound3d"])
        newer = description.pop("format_version") > FORMAT_VERSION
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path}: not a whole bound3d checkpoint: {error}") from error
    if newer:
        raise InputError(f"{path}: written by a later release; upgrade bound3d_ray to open it")
    return tensors, description
