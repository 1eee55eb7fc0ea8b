"""A trained model's file."""

from dataclasses import asdict, dataclass
from typing import Any

from torch import Tensor

from bound3d_ray.config.loading import changes, load_config, part_of
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.store.files import absolute, list_files, write_bytes
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.store.tensor_files import Write, read_tensors, write_tensors

_FIXED_BY_TRAINING = (
    "cloud.",
    "model.backbone",
    "model.voxel",
    "model.colour",
    "model.graph_",
    "model.attention_pooling",
)


@dataclass(frozen=True)
class StoredModel:
    weights: dict[str, Tensor]  # the backbone's; a MinkUNet's have MinkowskiEngine's names
    classes: list[str]
    classes_listed: bool
    colour: bool  # whether training saw any
    settings: LearningSettings

    @classmethod
    def read(cls, path: str) -> "StoredModel":
        weights, described = read_tensors(path)
        try:
            settings = part_of(load_config(None, base=described.pop("config")), LearningSettings)
            return cls(weights, settings=settings, **described)
        except (KeyError, TypeError, UsageError) as error:
            raise InputError(f"{path}: not the model.safetensors of a run: {error}") from error

    def write(self, path: str, write: Write = write_bytes) -> None:
        described = {key: getattr(self, key) for key in ("classes", "classes_listed", "colour")}
        write_tensors(path, self.weights, described | {"config": asdict(self.settings)}, write)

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
