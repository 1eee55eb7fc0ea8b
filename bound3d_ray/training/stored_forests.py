"""A model's forests as tensors: in its file, and in a file of their own while it is trained."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from bound3d_ray.errors import InputError
from bound3d_ray.method.collection.forest import Forest
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.store.tensor_files import read_tensors, write_tensors
from bound3d_ray.training.forests import Forests

FORESTS = "forests/"
_ARRAYS = "first_nodes", "first_roots", "second_nodes", "second_roots", "told", "known", "agreement"


def as_tensors(forests: Mapping[str, Forests]) -> dict[str, Tensor]:
    return {
        f"{FORESTS}{kind}/{name}": torch.from_numpy(np.array(array, ndmin=1))
        for kind, (first, second, *rest) in forests.items()
        for name, array in zip(_ARRAYS, (*first, *second, *rest), strict=True)
    }


def forests_in(path: str, tensors: Mapping[str, Tensor], classes: int) -> dict[str, Forests]:
    found = {}
    for kind in sorted({name.split("/")[1] for name in tensors if name.startswith(FORESTS)}):
        try:
            *arrays, agreement = (tensors[f"{FORESTS}{kind}/{name}"].numpy() for name in _ARRAYS)
            first, second = Forest(*arrays[:2]), Forest(*arrays[2:4])
            found[kind] = Forests(first, second, arrays[4], arrays[5], float(agreement.item()))
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: its forests are damaged ({error})") from error
        if not found[kind].are_sound(classes):
            raise InputError(f"{path}: its forests are damaged")
    return found


def write_forests(store: RunStore, forests: Mapping[str, Forests]) -> None:
    write_tensors(store.forests, as_tensors(forests), {}, store.fence.write)


def read_forests(path: str, classes: int) -> dict[str, Forests]:
    return forests_in(path, read_tensors(path)[0], classes)
