"""Scores the label files of a store against ground truth."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.label_table import read_labels
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import SceneNames, scan_at
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth, read_truth
from bound3d_ray.method.metrics import Scores, confusions, score
from bound3d_ray.scans.remembered import last_reading
from bound3d_ray.scans.same_scan import check_rows
from bound3d_ray.scene import Axes
from bound3d_ray.settings import ScanSettings
from bound3d_ray.store.files import absolute, concurrently
from bound3d_ray.store.label_store import LabelStore

_THREADS = 4
_DEFAULTS = ScanSettings()


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    failures: dict[str, str]
    unlabelled: list[str]  # scenes that have truth but no labels, and so are not in the scores


def stored_reading(out: str) -> dict[str, Any]:
    """The `scans` settings that the results were made with, as the base of a config."""
    return {"scans": asdict(last_reading(out))}


def truth_classes(
    file: str | None, description: Mapping[str, Any] | None, truth: Iterable[TruthSource]
) -> list[str]:
    """The names of the truth's indices: those given, those that the run listed, or built in."""
    if file:
        return read_classes(absolute(file))
    listed = description and description["classes_listed"] and description["classes"]
    if not (classes := listed or classes_of(truth)):
        raise UsageError("--classes is needed, to name the indices in the ground truth")
    return classes


def evaluate(
    out: str,
    truth: str | Mapping[str, TruthSource] | None,
    classes_file: str | None,
    scenes: list[str] | None = None,
    settings: ScanSettings = _DEFAULTS,
    scene_list: str = "--scenes",
) -> Evaluation:
    """`truth` is a path, what was found there, or None for the scans' own labels."""
    store = LabelStore(out)
    description, labels = store.description(), store.listing("labels")
    if not labels:
        raise UsageError(f"{store.root}: no labels/<scene>.parquet there")
    given = find_truth(absolute(truth), settings) if isinstance(truth, str) else truth or {}
    known = SceneNames(labels.keys() | given.keys())
    chosen = list(labels) if scenes is None else known.choose(scenes, scene_list)
    _, recorded, records = store.inventory(scenes=chosen)

    def find(scene: str) -> TruthSource | str:
        try:
            if truth is None and scene in records:
                return scan_at(records[scene].scan, settings)
        except InputError as error:
            return str(error)
        place = truth if isinstance(truth, str) else store.root
        return given.get(scene) or f"{place}: no ground truth for {scene}"

    found = dict(zip(chosen, concurrently(find, chosen, store.root), strict=True))
    classes = truth_classes(
        classes_file, description, (s for s in found.values() if not isinstance(s, str))
    )

    def count(scene: str) -> Ints | str:
        try:
            coord, label = read_labels(path := store.path("labels", scene), classes)
            if scene in recorded and scene not in records:
                return f"{path}: damaged, or changed since it was written; label it again"
            if isinstance(source := found[scene], str):
                return source
            if scene in records:
                check_rows(records[scene], coord, source, settings)
            segment = read_truth(source, len(label), classes).segment
        except InputError as error:
            return str(error)
        axes = records[scene].axes() if scene in records else Axes()
        return confusions(axes.upright(coord), segment, label, len(classes))

    total, failures = np.zeros((2, len(classes) + 1, len(classes) + 1), np.int64), {}
    with ThreadPoolExecutor(_THREADS) as pool:
        for scene, counted in zip(chosen, pool.map(count, chosen), strict=True):
            if isinstance(counted, str):
                failures[scene] = counted
            else:
                total += counted
    unlabelled = sorted(given.keys() - labels.keys()) if scenes is None else []
    return Evaluation(score(total, classes, len(chosen) - len(failures)), failures, unlabelled)
