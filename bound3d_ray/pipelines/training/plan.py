"""Decides what `train` has to do: start, resume, or refuse to mix two runs."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np

from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import (
    Choices,
    Config,
    changes,
    dump_config,
    flatten,
    part_of,
    stored_config,
)
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import Failure, InputError, UsageError
from bound3d_ray.formats.name_lists import Listed
from bound3d_ray.formats.scans import SceneNames
from bound3d_ray.settings import Settings
from bound3d_ray.store.label_store import LabelStore, fingerprint
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.store.run_store import RunStore
from bound3d_ray.training.checkpoint import read_progress
from bound3d_ray.training.network import check_engine
from bound3d_ray.training.progress import Progress, Training
from bound3d_ray.training.scenes import FirstRound


@dataclass(frozen=True)
class TrainingPlan:
    training: Training
    records: dict[str, SceneRecord]
    incomplete: dict[str, str]  # why scenes that have labels are left out
    resumed: Progress | None


def training_config(labels: str, choices: Choices) -> Config:
    """Rounds in training go on with the settings that the labels were made with."""
    source = LabelStore(labels)
    if (source.description() or {}).get("command") != source.command:
        raise UsageError(f"{source.root}: not the results of `label`")
    stored = part_of(stored_config(source), Settings)
    config = choices.over(asdict(stored))
    if changed := changes(stored, config, "cloud.", "boundaries."):
        raise UsageError(f"{source.root}: was labelled with {changed}; run `label` to change that")
    return config


def choose_scenes(labels: str, scenes: Listed | None) -> list[str]:
    """The labelled scenes that the file `scenes` lists, or else all."""
    names = LabelStore(labels).listing("labels")
    return SceneNames(names).listed(scenes) if scenes else list(names)


def plan_training(
    labels: str,
    out: str,
    names: list[str],
    config: Config,
    restart: bool = False,
) -> TrainingPlan:
    source, store, settings = LabelStore(labels), RunStore(out), part_of(config, LearningSettings)
    check_engine(settings.model)
    if f"{store.root}/".startswith(f"{source.root}/labels/"):
        raise UsageError(f"{store.root}: lies among the labels; choose a new --out")
    described = source.description() or {}
    records = source.records(names, read_many=reader_for(config))
    if not records:
        raise UsageError(f"{source.root}: holds no labelled scene")
    classes, listed = described["classes"], described["classes_listed"]
    inputs = fingerprint(classes, {name: record.fingerprint for name, record in records.items()})

    resumed = read_progress(store) if store.resumes(restart) else None
    if resumed:
        before = asdict(part_of(stored_config(store), LearningSettings))
        store.check_same(
            dict(flatten(before), inputs=(store.description() or {})["inputs"]),
            dict(flatten(asdict(settings)), inputs=inputs),
        )
        if config.workers.count not in (None, resumed.workers):
            store.refuse(f"a run with {resumed.workers} worker(s)")
    else:
        store.clear()
    store.open_for_writing(classes, listed, dump_config(config), inputs=inputs)
    incomplete = {name: source.damage(name) for name in names if name not in records}
    training = Training(source, store, settings, config.workers, classes, listed, config.pictures)
    return TrainingPlan(training, records, incomplete, resumed)


def first_progress(
    plan: TrainingPlan, outcomes: Mapping[str, FirstRound | Failure], workers: int
) -> Progress:
    ready = {
        name: outcome
        for name, outcome in sorted(outcomes.items())
        if isinstance(outcome, FirstRound)
    }
    failures = {
        name: outcome.cause for name, outcome in outcomes.items() if isinstance(outcome, Failure)
    }
    if not ready:
        raise InputError(f"no scene can be trained on: {next(iter(failures.values()))}")
    schedule = plan.training.settings.training
    return Progress(
        steps=schedule.steps or math.ceil(schedule.epochs * len(ready) / schedule.batch / workers),
        workers=workers,
        class_counts=np.sum([outcome.class_counts for outcome in ready.values()], 0).tolist(),
        scenes={name: outcome.state for name, outcome in ready.items()},
        failures=plan.incomplete | failures,
    )
