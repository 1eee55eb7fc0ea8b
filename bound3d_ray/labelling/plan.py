"""Decides what a run has to do, from listings and click files. It reads no scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from bound3d_ray.config import Config, dump_config, part_of
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import Scan, choose_scans
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.garbage import seldom_collected
from bound3d_ray.labelling.click_sources import ClickSource
from bound3d_ray.labelling.jobs import Failure, Run, SceneJob
from bound3d_ray.labelling.survey import PackedJobs, survey
from bound3d_ray.settings import Settings
from bound3d_ray.store.files import Spread, absolute, bucket_of, concurrently
from bound3d_ray.store.label_store import LabelStore, SceneRecord, fingerprint

Job = TypeVar("Job")


@dataclass(frozen=True)
class LabelRequest:
    """The command's arguments, as paths or URIs."""

    scans: str
    clicks: str
    out: str
    classes: str | None = None
    scenes: str | None = None
    truth: str | None = None


@dataclass
class Plan(Generic[Job]):
    run: Run
    notes: list[str]
    jobs: Sequence[Job] = ()
    reused: dict[str, SceneRecord] = field(default_factory=dict)
    failed: dict[str, Failure] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)  # for the index of records

    def outdated(self, keys: Mapping[str, str], spread: Spread) -> list[str]:
        """Notes as reused each scene whose result has its fingerprint, and returns the others."""
        records = self.run.store.records(keys, *["pictures"] * self.run.pictures, spread=spread)
        self.reused = {name: own for name, own in records.items() if own.fingerprint == keys[name]}
        return [name for name in keys if name not in self.reused]


@seldom_collected()
def plan_labelling(
    request: LabelRequest,
    config: Config,
    truth: Mapping[str, TruthSource] | None = None,
    spread: Spread = concurrently,
) -> Plan[SceneJob]:
    """`truth` is what lies at `request.truth`, for a caller that has listed it."""
    scans, names = choose_scans(request.scans, request.scenes, config.scans, spread)
    source = ClickSource(
        names, read_classes(absolute(request.classes)) if request.classes else None
    )
    if request.truth and truth is None:
        truth = find_truth(absolute(request.truth), config.scans)
    located = source.locate(request.clicks, scans, truth)
    store, settings = LabelStore(request.out), part_of(config, Settings)
    settings_key = fingerprint(settings)

    store.take_over()
    bounded = set(store.listing("boundaries"))
    records = store.records(bounded & scans.keys(), *["pictures"] * config.pictures, spread=spread)
    stamps = {}
    if bucket_of(request.clicks):  # an ETag, unlike a time, changes with any click
        stamps = {n: fingerprint(scans[n].identity(), located[n], settings_key) for n in scans}
    reused = {name: own for name, own in records.items() if own.stamp == stamps.get(name)}
    clicked = {label for record in reused.values() for label in record.labelled}

    unread = [(scans[name], located[name]) for name in scans if name not in reused]
    surveys = spread(partial(survey, settings_key), unread, request.clicks)
    jobs, failed = PackedJobs(bounded), {}
    for (scan, _), found in zip(unread, surveys, strict=True):
        if isinstance(found, Failure):
            failed[scan.name] = found
            continue
        clicked.update(found.labels)
        if scan.name in records and records[scan.name].fingerprint == found.fingerprint:
            reused[scan.name] = records[scan.name]
        else:
            jobs.add(scan, found)

    named = sorted(clicked - {""})
    listed = source.classes or _built_in(scans, named, store)
    classes = store.open_for_writing(listed or named, listed is not None, dump_config(config))
    run = Run(store, settings, classes, config.pictures)
    return Plan(run, names.notes + source.notes, jobs, dict(sorted(reused.items())), failed, stamps)


def _built_in(scans: Mapping[str, Scan], clicked: list[str], store: LabelStore) -> list[str] | None:
    """The data set's own classes, unless these clicks or the store's earlier ones have others."""
    own = classes_of(scans.values())
    if not own or not set(own) >= set(clicked):
        return None
    earlier = store.description()
    return own if not earlier or earlier["classes"] == own else None
