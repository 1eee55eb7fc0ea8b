"""The Python interface: collections in files, and clouds in memory."""

from bound3d_ray.api.clouds import LabelledCloud, PreparedCloud
from bound3d_ray.api.collections import evaluate, export, label, predict, train

__all__ = [
    "UNLABELLED",
    "Evaluation",
    "Exported",
    "InputError",
    "LabelledCloud",
    "Observer",
    "Pinhole",
    "PreparedCloud",
    "RunStoppedError",
    "Settings",
    "Summary",
    "UsageError",
    "View",
    "evaluate",
    "export",
    "label",
    "predict",
    "train",
]
