"""A trained model's file."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from torch import Tensor

from bound3d_ray.config.loading import changes, load_config, part_of
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.scene import with_none
from bound3d_ray.store.files import absolute, list_files, write_bytes
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.store.tensor_files import Write, read_tensors, write_tensors
from bound3d_ray.training.forests import Forests
from bound3d_ray.training.inputs import POINT_CHANNELS, REGION_CHANNELS
from bound3d_ray.training.stored_forests import FORESTS, as_tensors, forests_in

_FIXED_BY_TRAINING = (
    "cloud.",
    "model.backbone",
    "model.voxel",
    "model.colour",
    "model.graph_",
    "model.attention_pooling",
)


_DESCRIBED = "classes", "classes_listed", "colour", "channels", "abstains", "needs_colour"


@dataclass(frozen=True)
class StoredModel:
    weights: dict[str, Tensor]  # the network's; a MinkUNet's have MinkowskiEngine's names
    classes: list[str]
    classes_listed: bool
    colour: bool  # whether training saw any
    settings: LearningSettings
    channels: Sequence[str] = POINT_CHANNELS
    abstains: bool = False  # whether its last output is `none`
    forests: Mapping[str, Forests] = field(default_factory=dict)
    needs_colour: bool = False

    @classmethod
    def read(cls, path: str) -> "StoredModel":
        tensors, described = read_tensors(path)
        if "channels" not in described:  # format 1
            described["needs_colour"] = described.get("colour")
        weights = {name: tensors[name] for name in tensors if not name.startswith(FORESTS)}
        try:
            settings = part_of(load_config(None, base=described.pop("config")), LearningSettings)
            model = cls(weights, settings=settings, **described)
        except (KeyError, TypeError, UsageError) as error:
            raise InputError(f"{path}: not the model.safetensors of a run: {error}") from error
        if tuple(model.channels) not in (POINT_CHANNELS, POINT_CHANNELS + REGION_CHANNELS):
            raise InputError(f"{path}: its input channels are unknown to this release; upgrade it")
        return replace(model, forests=forests_in(path, tensors, len(model.outputs())))

    def write(self, path: str, write: Write = write_bytes) -> None:
        described = {key: getattr(self, key) for key in _DESCRIBED}
        described["config"] = asdict(self.settings)
        write_tensors(path, self.weights | as_tensors(self.forests), described, write)

    @property
    def sees_regions(self) -> bool:
        return len(self.channels) > len(POINT_CHANNELS)

    def outputs(self) -> list[str]:
        return with_none(self.classes) if self.abstains else self.classes

    def digest(self) -> str:
        digest, tensors = hashlib.sha256(), self.weights | as_tensors(self.forests)
        for name in sorted(tensors):
            digest.update(tensors[name].numpy().tobytes())
        return digest.hexdigest()

    def defaults(self) -> dict[str, Any]:
        """Its settings, less those that belong to the machine it was trained on."""
        values = asdict(self.settings)
        del values["model"]["engine"], values["model"]["precision"]
        return values

    def check(self, settings: LearningSettings) -> None:
        if changed := changes(self.settings, settings, *_FIXED_BY_TRAINING):
            raise UsageError(f"the model was trained with {changed}")


def find_model(run: str) -> str:
    """The model's file, given that file or its run."""
    store = RunStore(run)
    path = absolute(run) if run.endswith(".safetensors") else store.model
    if list_files(path):
        return path
    if list_files(store.checkpoint):
        raise UsageError(f"{store.root}: training has not finished; run `train` again to resume")
    raise UsageError(f"{path}: no such model; give the results of `train` or `label`")
