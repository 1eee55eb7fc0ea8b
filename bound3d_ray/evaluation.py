"""Scores the label files of a store against ground truth."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from bound3d_ray.arrays import Ints
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.label_table import read_labels
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import SceneNames
from bound3d_ray.formats.truth import TruthFiles, find_truth, read_truth
from bound3d_ray.metrics import Scores, confusions, score
from bound3d_ray.store.files import Entry, absolute
from bound3d_ray.store.label_store import LabelStore

_THREADS = 4


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    failures: dict[str, str]
    unlabelled: list[str]  # scenes that have truth but no labels, and so are not in the scores


def evaluate(
    out: str, truth: str | None, classes_file: str | None, scenes: list[str] | None = None
) -> Evaluation:
    store = LabelStore(out)
    description, labels = store.description(), store.listing("labels")
    if not labels:
        raise UsageError(f"{store.root}: no labels/<scene>.parquet there")
    if classes_file:
        classes = read_classes(absolute(classes_file))
    elif description and description["classes_listed"]:
        classes = description["classes"]
    else:
        raise UsageError("--classes is needed, to name the indices in the ground truth")
    if truth:
        found = find_truth(absolute(truth))
    else:
        records = store.records(labels)
        found = {name: TruthFiles(Entry(record.scan, 0, "")) for name, record in records.items()}
    chosen = (
        list(labels) if scenes is None else SceneNames(labels | found).choose(scenes, "--scenes")
    )

    def count(scene: str) -> Ints | str:
        try:
            coord, label = read_labels(store.path("labels", scene), classes)
            if scene not in found:
                raise InputError(f"{truth or store.root}: no ground truth for {scene}")
            segment = read_truth(found[scene], len(label), len(classes)).segment
        except InputError as error:
            return str(error)
        return confusions(coord, segment, label, len(classes))

    total, failures = np.zeros((2, len(classes) + 1, len(classes) + 1), np.int64), {}
    with ThreadPoolExecutor(_THREADS) as pool:
        for scene, counted in zip(chosen, pool.map(count, chosen), strict=True):
            if isinstance(counted, str):
                failures[scene] = counted
            else:
                total += counted
    unlabelled = sorted(found.keys() - labels.keys()) if scenes is None else []
    return Evaluation(score(total, classes, len(chosen) - len(failures)), failures, unlabelled)
