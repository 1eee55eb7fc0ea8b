"""The files of `train` and `predict`. docs/results.md describes each."""

from bound3d_ray.store import files
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.resumable import ResumableStore

_MADE_BY_TRAINING = (
    "model.safetensors",
    "checkpoint.safetensors",
    "forests.safetensors",
    "summary.json",
    "records",
    "labels",
    "surfaces",
    "pictures",
    "rounds",
    "tensorboard",
    "ray_train",
)


class RunStore(ResumableStore):
    """Its label files are the last round's."""

    command = "train"
    _other_files = ("config.yaml", *_MADE_BY_TRAINING)

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self.model = f"{self.root}/model.safetensors"
        self.checkpoint = f"{self.root}/checkpoint.safetensors"
        self.forests = f"{self.root}/forests.safetensors"

    def sample(self, scene: str, number: int) -> str:
        return f"{self.root}/rounds/{number}/{scene}.parquet"

    def events(self, step: int) -> str:
        return f"{self.root}/tensorboard/events.out.tfevents.{step:010}"

    def resumes(self, restart: bool) -> bool:
        """Whether there is a checkpoint to go on from. Results that lack one are never lost."""
        if not self.earlier_run() or restart:
            return False
        if files.list_files(self.checkpoint):
            return True
        if files.list_files(self.model) or self.listing("labels"):
            self.refuse("results but not their checkpoint")
        return False

    def clear(self) -> None:
        self.take_over()
        self.remove_below(*_MADE_BY_TRAINING)


class PredictionStore(LabelStore):
    command = "predict"
