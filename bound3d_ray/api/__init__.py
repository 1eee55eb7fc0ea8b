"""The Python interface: collections in files, and clouds in memory."""

from bound3d_ray.api.clouds import LabelledCloud, PreparedCloud
from bound3d_ray.api.collections import evaluate, export, label, load_class_model, predict, train
from bound3d_ray.cluster.observer import Observer
from bound3d_ray.errors import InputError, RunStoppedError, UsageError
from bound3d_ray.method.collection.class_model import ClassModel
from bound3d_ray.pipelines.summary import Evaluation, Exported, Summary
from bound3d_ray.scene import UNLABELLED, Pinhole, View
from bound3d_ray.settings import Settings

__all__ = [
    "UNLABELLED",
    "ClassModel",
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
    "load_class_model",
    "predict",
    "train",
]
