"""The files of `train` and `predict`. docs/results.md describes each."""

from bound3d_ray.store import files
from bound3d_ray.store.label_store import LabelStore

_MADE_BY_TRAINING = (
    "model.safetensors",
    "checkpoint.safetensors",
    "summary.json",
    "records",
    "labels",
    "pictures",
    "rounds",
    "tensorboard",
    "ray_train",
)


class RunStore(LabelStore):
    """Its label files are the last round's."""

    command = "train"
    _other_files = ("config.yaml", *_MADE_BY_TRAINING)

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self.model = f"{self.root}/model.safetensors"
        self.checkpoint = f"{self.root}/checkpoint.safetensors"

    def sample(self, scene: str, number: int) -> str:
        return f"{self.root}/rounds/{number}/{scene}.parquet"

    def events(self, step: int) -> str:
        return f"{self.root}/tensorboard/events.out.tfevents.{step:010}"

    def has_results(self) -> bool:
        return bool(files.list_files(self.model) or self.listing("labels"))

    def clear(self) -> None:
        for name in _MADE_BY_TRAINING:
            paths = [entry.path for entry in files.list_files(f"{self.root}/{name}").values()]
            files.concurrently(self.fence.remove, paths, self.root)


class PredictionStore(LabelStore):
    command = "predict"
