"""The scenes and the classes of a training, from one label store or several."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

from bound3d_ray.config.loading import Choices, Config, changes, part_of, stored_config
from bound3d_ray.errors import UsageError
from bound3d_ray.scene import class_key
from bound3d_ray.settings import Settings
from bound3d_ray.store.class_model_file import StoredClassModel
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.training.progress import Source
from bound3d_ray.training.stored_model import StoredModel, find_model


class StoredAt(NamedTuple):
    source: int
    name: str


def training_config(labels: Sequence[str], choices: Choices, earlier: str | None = None) -> Config:
    """Beneath the user's settings lie those of the first labels, and an `earlier` model's shape."""
    stores = [LabelStore(root) for root in labels]
    for store in stores:
        if (store.description() or {}).get("command") != store.command:
            raise UsageError(f"{store.root}: not the results of `label`")
    labelled_with = [part_of(stored_config(store), Settings) for store in stores]
    model = StoredModel.read(find_model(earlier)) if earlier else None
    shape = {"model": model.defaults()["model"]} if model else {}
    config = choices.over(asdict(labelled_with[0]) | shape)
    for store, stored in zip(stores, labelled_with, strict=True):
        if changed := changes(stored, config, "cloud.", "boundaries."):
            raise UsageError(
                f"{store.root}: was labelled with {changed}; run `label` to change that"
            )
    if model:
        model.check(config)
    return config


def open_sources(labels: Sequence[str]) -> list[Source]:
    stores = {store.root: store for store in map(LabelStore, labels)}.values()
    models = map(StoredClassModel.read, stores)
    return [Source(s, m.reference(s) if m else None) for s, m in zip(stores, models, strict=True)]


def labelled_scenes(sources: Sequence[Source]) -> tuple[dict[str, StoredAt], list[str]]:
    """By their names in the run, with notes. A scan that was labelled twice counts once."""
    listed = [source.store.listing("labels") for source in sources]
    uses = Counter(name for names in listed for name in names)
    shared = [name for name, count in uses.items() if count > 1]
    scenes, repeated, renamed = dict[str, StoredAt](), 0, 0
    seen = set[tuple[str, str]]()
    for number, (store, _) in reversed(list(enumerate(sources))):  # the latest labels win
        records = store.records(shared) if shared else {}
        for name in listed[number]:
            scan = (records[name].scan_version or records[name].scan) if name in records else ""
            if (name, scan) in seen:
                repeated += 1
                continue
            seen.add((name, scan))
            renamed += name in scenes
            scenes[f"store-{number + 1}/" * (name in scenes) + name] = StoredAt(number, name)
    notes = [f"{repeated} scan(s) are in several stores; the last one's labels count"] * (
        repeated > 0
    )
    notes += [f"{renamed} scene(s) share a later store's name, and are now store-N/NAME"] * (
        renamed > 0
    )
    return scenes, notes


def joined_classes(sources: Sequence[Source], more: Sequence[str]) -> tuple[list[str], bool]:
    """All the stores' classes and then `more`, and whether their order is that of a class list."""
    described = [source.store.description() or {} for source in sources]
    lists = sorted((d["classes"] for d in described if d["classes_listed"]), key=len, reverse=True)
    spelling: dict[str, str] = {}
    for names in (*lists, *(d["classes"] for d in described), more):
        for name in names:
            spelling.setdefault(class_key(name), name)
    agree = all([*map(class_key, names)] == [*spelling][: len(names)] for names in lists)
    return list(spelling.values()), bool(lists) and agree
