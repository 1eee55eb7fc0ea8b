"""Decides what `train` has to do: start, resume, or refuse to mix two runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from bound3d_ray.config.loading import Config, changes, dump_config, load_config, part_of
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.name_lists import read_names
from bound3d_ray.formats.scans import SceneNames
from bound3d_ray.pipelines.labelling.jobs import Failure
from bound3d_ray.settings import Settings
from bound3d_ray.store.files import ReadMany, absolute, concurrently
from bound3d_ray.store.label_store import LabelStore, SceneRecord, fingerprint
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.training.network import check_engine
from bound3d_ray.training.progress import Progress, Training, read_progress
from bound3d_ray.training.rounds import Prepared

_NEW_RUN = "choose a new --out, or discard that run with --restart"


@dataclass(frozen=True)
class TrainingPlan:
    training: Training
    records: dict[str, SceneRecord]
    incomplete: dict[str, str]  # why scenes that have labels are left out
    resumed: Progress | None


def training_config(labels: str, path: str | None, overrides: Sequence[str]) -> Config:
    """Rounds in training go on with the settings that the labels were made with."""
    source = LabelStore(labels)
    if (source.description() or {}).get("command") != source.command:
        raise UsageError(f"{source.root}: not the results of `label`")
    stored = part_of(load_config(f"{source.root}/config.yaml"), Settings)
    config = load_config(path, overrides, asdict(stored))
    if changed := changes(stored, config, "cloud.", "boundaries."):
        raise UsageError(f"{source.root}: was labelled with {changed}; run `label` to change that")
    return config


def choose_scenes(labels: str, scenes: str | None) -> list[str]:
    """The labelled scenes that the file `scenes` lists, or else all."""
    names = LabelStore(labels).listing("labels")
    return SceneNames(names).choose(read_names(absolute(scenes)), scenes) if scenes else list(names)


def plan_training(
    labels: str,
    out: str,
    names: list[str],
    config: Config,
    restart: bool = False,
    read_many: ReadMany = concurrently,
) -> TrainingPlan:
    source, store, settings = LabelStore(labels), RunStore(out), part_of(config, LearningSettings)
    check_engine(settings.model)
    if f"{store.root}/".startswith(f"{source.root}/labels/"):
        raise UsageError(f"{store.root}: lies among the labels; choose a new --out")
    described = source.description() or {}
    records = source.records(names, read_many=read_many)
    if not records:
        raise UsageError(f"{source.root}: holds no labelled scene")
    classes, listed = described["classes"], described["classes_listed"]
    inputs = fingerprint(classes, {name: record.fingerprint for name, record in records.items()})

    earlier = store.earlier_run()
    resumed = read_progress(store) if earlier and not restart else None
    if earlier and resumed:
        before = part_of(load_config(f"{store.root}/config.yaml"), LearningSettings)
        if changed := changes(before, settings):
            raise UsageError(f"{store.root}: holds a run with {changed}; {_NEW_RUN}")
        if earlier["inputs"] != inputs:
            raise UsageError(f"{store.root}: holds a run on other labels or scenes; {_NEW_RUN}")
        if config.workers.count not in (None, workers := resumed.workers):
            raise UsageError(f"{store.root}: holds a run with {workers} worker(s); {_NEW_RUN}")
    elif earlier:
        if not restart and store.has_results():
            raise UsageError(f"{store.root}: holds results but not their checkpoint; {_NEW_RUN}")
        store.take_over()
        store.clear()
    store.open_for_writing(classes, listed, dump_config(config), inputs=inputs)
    incomplete = {
        name: f"{source.path('labels', name)}: no record vouches for it; run `label` again"
        for name in names
        if name not in records
    }
    training = Training(source, store, settings, config.workers, classes, listed, config.pictures)
    return TrainingPlan(training, records, incomplete, resumed)


def first_progress(
    plan: TrainingPlan, outcomes: Mapping[str, Prepared | Failure], workers: int
) -> Progress:
    ready = {name: own for name, own in sorted(outcomes.items()) if isinstance(own, Prepared)}
    failures = {name: own.cause for name, own in outcomes.items() if isinstance(own, Failure)}
    if not ready:
        raise InputError(f"no scene can be trained on: {next(iter(failures.values()))}")
    schedule = plan.training.settings.training
    return Progress(
        steps=schedule.steps or math.ceil(schedule.epochs * len(ready) / schedule.batch / workers),
        workers=workers,
        class_counts=np.sum([own.class_counts for own in ready.values()], 0).tolist(),
        scenes={name: own.state for name, own in ready.items()},
        failures=plan.incomplete | failures,
    )
