"""The paths in a config's `data` section."""

import posixpath

from bound3d_ray.clicks.budgets import parse_budget
from bound3d_ray.config.loading import DataSettings
from bound3d_ray.pipelines.labelling.plan import LabelRequest
from bound3d_ray.store.files import is_remote


def data_request(data: DataSettings) -> LabelRequest:
    """The labelling that a config's `data` section describes."""
    return LabelRequest(
        _joined(data.root, data.scans),
        data.clicks if parse_budget(data.clicks) else _joined(data.root, data.clicks),
        f"{data.out}/label",
        below_root(data, data.classes),
        below_root(data, data.train_scenes),
        below_root(data, data.truth),
    )


def below_root(data: DataSettings, path: str | None) -> str | None:
    return path and _joined(data.root, path)


def _joined(root: str, path: str) -> str:
    return path if is_remote(path) or path.startswith("~") else posixpath.join(root, path)
