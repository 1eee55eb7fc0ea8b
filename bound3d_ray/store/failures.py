"""The scenes whose latest attempt failed, whichever run made it."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from bound3d_ray.store import files
from bound3d_ray.store.label_store import LabelStore

_FILE = "failures.json"


class FailedScene(NamedTuple):
    scan: str
    cause: str


def read_failures(store: LabelStore) -> dict[str, FailedScene]:
    if (recorded := _read_json(f"{store.root}/{_FILE}")) is not None:
        return {scene: FailedScene(**failure) for scene, failure in recorded.items()}
    # A training has them in its summary alone, as every store had before 0.4.
    summary = _read_json(f"{store.root}/summary.json") or {}
    causes = summary.get("failures", {}).items()
    return {scene: FailedScene(cause.partition(": ")[0], cause) for scene, cause in causes}


def write_failures(store: LabelStore, failures: Mapping[str, FailedScene]) -> None:
    store.write_json(_FILE, {scene: failures[scene]._asdict() for scene in sorted(failures)})


def _read_json(path: str) -> dict[str, Any] | None:
    try:
        return dict(json.loads(files.read_bytes(path))) if files.list_files(path) else None
    except ValueError:
        return None
