"""A training's checkpoint file."""

from typing import Any

from torch import Tensor

from bound3d_ray.store.files import list_files
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.store.tensor_files import read_description, read_tensors, write_tensors
from bound3d_ray.training.progress import Progress, SceneState

_OF_SCENES = "scenes", "held_out"


def write_checkpoint(store: RunStore, progress: Progress, state: dict[str, Tensor]) -> None:
    scenes = {key: {n: vars(s) for n, s in getattr(progress, key).items()} for key in _OF_SCENES}
    write_tensors(store.checkpoint, state, vars(progress) | scenes, store.fence.write)


def read_checkpoint(store: RunStore) -> tuple[Progress, dict[str, Tensor]] | None:
    if not list_files(store.checkpoint):
        return None
    state, described = read_tensors(store.checkpoint)
    return _progress(described), state


def read_progress(store: RunStore) -> Progress | None:
    return _progress(read_description(store.checkpoint)) if list_files(store.checkpoint) else None


def _progress(described: dict[str, Any]) -> Progress:
    for key in _OF_SCENES:
        described[key] = {
            name: SceneState(**scene) for name, scene in described.get(key, {}).items()
        }
    return Progress(**described)
