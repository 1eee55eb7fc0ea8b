"""`evaluate`: scores the label files of a store against ground truth."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bound3d_ray.arrays import Bools
from bound3d_ray.clicks.kinds import GivenClicks
from bound3d_ray.cluster.choice import open_executor
from bound3d_ray.cluster.costs import points_memory, points_seconds
from bound3d_ray.cluster.each_scene import SceneCall, for_each_scene
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.cluster.process import attempt
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Config, part_of
from bound3d_ray.errors import Failure, UsageError
from bound3d_ray.formats.label_table import read_labels, read_objects
from bound3d_ray.formats.name_lists import Listed, read_classes
from bound3d_ray.formats.scans import SceneNames, scan_at
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth, read_truth
from bound3d_ray.method.metrics import Counts, confusions, object_counts, object_scores, score
from bound3d_ray.pipelines.click_scores import count_clicks, find_clicks, holds_clicks
from bound3d_ray.pipelines.summary import Evaluation, Summary
from bound3d_ray.scans.remembered import last_reading
from bound3d_ray.scans.same_scan import check_rows
from bound3d_ray.scene import NONE, Axes, class_key
from bound3d_ray.settings import ScanSettings, Settings
from bound3d_ray.store.files import absolute, concurrently
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord

_TIMES_LABELLING = 0.25  # what a scene costs, given that threads share this work well


def truth_classes(
    file: Listed | None, description: Mapping[str, Any] | None, truth: Iterable[TruthSource]
) -> list[str]:
    """The names of the truth's indices: those given, those that the run listed, or built in."""
    if file:
        return read_classes(file)
    listed = description and description["classes_listed"] and description["classes"]
    if not (classes := listed or classes_of(truth)):
        raise UsageError("--classes is needed, to name the indices in the ground truth")
    return classes


def evaluate(
    out: str,
    truth: str | Mapping[str, TruthSource] | None,
    classes_file: Listed | None,
    scenes: Listed | None,
    config: Config,
    observer: Observer = SILENT,
    only: Sequence[str] = (),
) -> Evaluation:
    """`truth` is a path, what was found there, or None for the scans' own labels."""
    store, reading = LabelStore(out), config.scans
    description, labels = store.description(), store.listing("labels")
    if not labels:
        raise UsageError(f"{store.root}: no labels/<scene>.parquet there")
    if isinstance(truth, str) and holds_clicks(absolute(truth)):
        return _against_clicks(store, absolute(truth), classes_file, scenes, config, observer, only)
    given = find_truth(absolute(truth), reading) if isinstance(truth, str) else truth or {}
    chosen = SceneNames(labels.keys() | given.keys()).listed(scenes) if scenes else list(labels)
    _, recorded, records = store.inventory(scenes=chosen, read_many=reader_for(config))

    def find(scene: str) -> TruthSource | Failure:
        if scene in recorded and scene in labels and scene not in records:
            return Failure(store.damage(scene))
        if truth is None and scene in records:
            return attempt(scan_at, records[scene].scan, reading)
        place = truth if isinstance(truth, str) else store.root
        return given.get(scene) or Failure(f"{place}: no ground truth for {scene}")

    found = dict(zip(chosen, concurrently(find, chosen, store.root), strict=True))
    failures = {name: got.cause for name, got in found.items() if isinstance(got, Failure)}
    sources = {name: got for name, got in found.items() if not isinstance(got, Failure)}
    classes = truth_classes(classes_file, description, [*sources.values(), *given.values()])
    wanted = _wanted(classes, only)
    paths = [source.path for source in sources.values()]
    step = partial(_count, store, classes, wanted, reading)
    total, objects = _total(
        store, step, len(classes), sources, records, failures, config, observer, paths
    )
    scores = score(total, classes, len(chosen) - len(failures), wanted)
    unlabelled = [] if scenes else sorted(given.keys() - labels.keys())
    return Evaluation(
        scores,
        dict(sorted(failures.items())),
        unlabelled,
        object_scores(objects) if objects[0] else None,
    )


def _against_clicks(
    store: LabelStore,
    root: str,
    classes_file: Listed | None,
    scenes: Listed | None,
    config: Config,
    observer: Observer,
    only: Sequence[str],
) -> Evaluation:
    names = SceneNames(labels := store.listing("labels"))
    chosen = names.listed(scenes) if scenes else list(labels)
    listed = read_classes(classes_file) if classes_file else None
    found = find_clicks(root, names, chosen, listed)
    _, recorded, records = store.inventory(scenes=found, read_many=reader_for(config))
    found |= {name: Failure(store.damage(name)) for name in recorded.keys() - records.keys()}
    failures = {name: got.cause for name, got in found.items() if isinstance(got, Failure)}
    given = {name: got for name, got in found.items() if isinstance(got, GivenClicks)}
    known = [*(listed or ()), *(store.description() or {}).get("classes", ())]
    clicked = sorted({click.label for clicks in given.values() for click in clicks.clicks} - {""})
    spelling = {class_key(name): name for name in reversed([*known, *clicked])}
    classes = [*dict.fromkeys(spelling[class_key(name)] for name in [*known, *clicked])]
    step = partial(count_clicks, store, classes, part_of(config, Settings))
    total, _ = _total(store, step, len(classes), given, records, failures, config, observer, [])
    if not (total.any() or failures):
        raise UsageError(
            f"{root}: has no click on these scenes, but for those that the labels were made from"
        )
    wanted = _wanted(classes, only or [name for name in classes if name in known or name != NONE])
    scores = score(total, classes, len(found) - len(failures), wanted)
    return Evaluation(scores, dict(sorted(failures.items())), [], of_clicks=True)


def _total(
    store: LabelStore,
    step: Callable[..., Counts],
    classes: int,
    truth: Mapping[str, object],
    records: Mapping[str, SceneRecord],
    failures: dict[str, str],
    config: Config,
    observer: Observer,
    paths: list[str],
) -> Counts:
    """The scenes' counts together. It adds those that fail to `failures`."""
    points = {name: records[name].points if name in records else 0 for name in truth}
    calls = (
        SceneCall(name, points_memory(points[name]), (name, records.get(name), source))
        for name, source in truth.items()
    )
    total, objects = np.zeros((2, classes + 1, classes + 1), np.int64), np.zeros(4)
    seconds = (_TIMES_LABELLING * points_seconds(count) for count in points.values())
    with open_executor(config, seconds, observer, paths=[store.root, *paths]) as executor:
        for name, counted in for_each_scene(executor, "Scoring", step, calls, len(truth)):
            if isinstance(counted, Failure):
                failures[name] = counted.cause
            else:
                total += counted.confusions
                objects += counted.objects
    return Counts(total, objects)


def with_scores(
    summary: Summary,
    truth: Mapping[str, TruthSource],
    classes_file: Listed | None,
    config: Config,
    observer: Observer,
) -> Summary:
    """Adds the evaluation of those of the run's scenes that have ground truth."""
    if not (scored := [scene for scene in summary.scenes if scene in truth]):
        return summary
    config = replace(config, scans=last_reading(summary.out))
    evaluation = evaluate(summary.out, truth, classes_file, scored, config, observer)
    return replace(summary, evaluation=evaluation)


def _wanted(classes: list[str], only: Sequence[str]) -> Bools:
    keys = [class_key(name) for name in classes]
    if unknown := [name for name in only if class_key(name) not in keys]:
        raise UsageError(f"--only {unknown[0]}: the truth's classes are {', '.join(classes)}")
    return np.isin(keys, [class_key(name) for name in only or classes])


def _count(
    store: LabelStore,
    classes: list[str],
    wanted: Bools,
    reading: ScanSettings,
    scene: str,
    record: SceneRecord | None,
    source: TruthSource,
) -> Counts:
    coord, label = read_labels(path := store.path("labels", scene), classes)
    if record:
        check_rows(record, coord, source, reading)
    truth, axes = read_truth(source, len(label), classes), record.axes() if record else Axes()
    counts = Counts(confusions(axes.upright(coord), truth.segment, label, len(classes)))
    if truth.instance is None or (objects := read_objects(path)) is None:
        return counts
    return counts._replace(objects=object_counts(truth, label, objects, wanted))
