"""A label store's class model, as plain arrays, with what it was fitted on."""

import hashlib
import io
import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np

from bound3d_ray.errors import InputError, RunStoppedError, UsageError
from bound3d_ray.method.collection.class_model import ClassModel
from bound3d_ray.store import files
from bound3d_ray.store.label_store import LabelStore


class Sampled(NamedTuple):
    """A scene of the sample, as it was when the model was fitted."""

    version: str  # while this stays, so do its clicks
    clicks: list[int]  # a hash of each; none if the scene failed


@dataclass(frozen=True)
class StoredClassModel:
    model: ClassModel
    settings_key: str
    clicked: list[str]  # the collection's classes then; the sample may have lacked some
    sample: dict[str, Sampled]

    @classmethod
    def read(cls, store: LabelStore) -> "StoredClassModel | None":
        if not files.list_files(path := store.class_model):
            return None
        data = files.read_bytes(path)
        try:
            arrays = dict(np.load(io.BytesIO(data)))
            known = json.loads(arrays.pop("description").tobytes())
            model = ClassModel.from_arrays(known["classes"], known["scenes"], arrays)
            sample = {scene: Sampled(*sampled) for scene, sampled in known["sample"].items()}
            return cls(model, known["settings"], known["clicked"], sample)
        except (BadZipFile, EOFError, KeyError, ValueError, TypeError) as error:
            raise InputError(f"{path}: cannot be used ({error}); run `label` again") from error

    @classmethod
    def needed(cls, store: LabelStore) -> "StoredClassModel":
        if not (stored := cls.read(store)):
            raise UsageError(
                f"{store.root}: holds no class model; `label` fits one, unless `collection.sample` "
                "is 0 or `fill.enabled` is false"
            )
        return stored

    def write(self, store: LabelStore) -> None:
        model, stream = self.model, io.BytesIO()
        names = {"classes": model.classes, "scenes": model.scenes, "clicked": self.clicked}
        text = json.dumps(names | {"settings": self.settings_key, "sample": self.sample})
        arrays: dict[str, Any] = model.to_arrays()
        np.savez(stream, description=np.frombuffer(text.encode(), np.uint8), **arrays)
        store.fence.write(store.class_model, stream.getvalue())

    def reference(self, store: LabelStore) -> "ClassModelReference":
        return ClassModelReference(store.root, _digest(self.model))


class ClassModelReference(NamedTuple):
    """What travels with each task. A worker reads the model once."""

    root: str
    digest: str

    def load(self) -> ClassModel:
        return _load(self)


@lru_cache(1)
def _load(reference: ClassModelReference) -> ClassModel:
    stored = StoredClassModel.read(store := LabelStore(reference.root))
    if not stored or _digest(stored.model) != reference.digest:
        raise RunStoppedError(
            f"{store.class_model}: a newer run has replaced it, so this one stops"
        )
    return stored.model


def _digest(model: ClassModel) -> str:
    digest = hashlib.sha256(json.dumps([model.classes, model.scenes]).encode())
    for array in model.to_arrays().values():
        digest.update(array.tobytes())
    return digest.hexdigest()
