"""Decides what a run has to do, from listings and click files. It reads no scan."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bound3d_ray.clicks.files import Located
from bound3d_ray.clicks.kinds import DrawnClicks
from bound3d_ray.clicks.sources import ClickSource
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Config, dump_config, part_of
from bound3d_ray.errors import Failure
from bound3d_ray.formats.name_lists import Listed, read_classes
from bound3d_ray.formats.scans import Scan, find_scans
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.pipelines.garbage import seldom_collected
from bound3d_ray.pipelines.labelling.scene_reading import SceneJob
from bound3d_ray.pipelines.labelling.survey import PackedJobs, survey
from bound3d_ray.pipelines.plan import Plan, Run
from bound3d_ray.pipelines.store_update import Rerun, Selection, StoreUpdate
from bound3d_ray.scans.keys import Key
from bound3d_ray.settings import ScanSettings, Settings
from bound3d_ray.store.files import absolute, bucket_of
from bound3d_ray.store.label_store import LabelStore, fingerprint


@dataclass(frozen=True)
class LabelRequest:
    """The command's arguments, as paths or URIs."""

    scans: str
    clicks: str
    out: str
    classes: Listed | None = None
    scenes: Listed | None = None
    truth: str | None = None
    rerun: Rerun = Rerun()


@seldom_collected()
def plan_labelling(
    request: LabelRequest,
    config: Config,
    found: Mapping[str, Scan] | None = None,
    truth: Mapping[str, TruthSource] | None = None,
) -> Plan[SceneJob]:
    """`found` and `truth` are what lies at the request's paths, for a caller that has listed it."""
    read_many = reader_for(config)
    store, settings, root = (
        LabelStore(request.out),
        part_of(config, Settings),
        absolute(request.scans),
    )
    selection = Selection.of(
        root, found or find_scans(root, config.scans, read_many), request.scenes, store
    )
    earlier = store.earlier_run()
    kept = earlier["classes"] if earlier and earlier["classes_listed"] else None
    if request.classes or kept == classes_of(selection.found.values()):
        kept = None  # a data set's own list holds only while the clicks keep to it
    listed = read_classes(request.classes) if request.classes else kept
    if request.truth and truth is None:
        truth = find_truth(absolute(request.truth), config.scans)
    source = ClickSource(selection.names, listed)
    located = source.locate(request.clicks, selection.chosen, truth)

    kinds = ["boundaries"] + ["pictures"] * config.pictures
    update = StoreUpdate(store, selection, request.rerun, settings, kinds, read_many)
    scans, settings_key = update.scans, fingerprint(settings)
    located = {name: _read_as(located[name], scan.settings) for name, scan in scans.items()}
    stamps = {}
    if bucket_of(request.clicks):  # an ETag, unlike a time, changes with any click
        stamps = {n: fingerprint(scans[n].identity(), located[n], settings_key) for n in scans}
    for name, stamp in stamps.items():
        if record := update.stamped(name, stamp):
            update.reuse(name, Key(record.fingerprint, record.recipe))

    unread = [(scans[name], located[name]) for name in scans if name not in update.reused]
    surveys = read_many(partial(survey, settings_key), unread, request.clicks)
    surveyed = {scan.name: clicks for (scan, _), clicks in zip(unread, surveys, strict=True)}
    update.fail({name: got for name, got in surveyed.items() if isinstance(got, Failure)})
    jobs, clicked, redone = PackedJobs(set(store.listing("boundaries"))), set[str](), []
    for name, clicks in surveyed.items():
        if not isinstance(clicks, Failure) and not update.reuse(name, clicks.key):
            jobs.add(scans[name], clicks)
            clicked.update(filter(None, clicks.labels))
            redone.append(name)

    used = sorted(clicked | update.classes(without=redone))
    listed = source.classes or _built_in(scans, used, earlier)
    # Until the run ends, the files that it has yet to replace may hold other classes.
    meanwhile = sorted({*used, *update.classes()})
    config = replace(config, scans=update.reading() or config.scans)
    store.open_for_writing(listed or meanwhile, listed is not None, dump_config(config))
    run = Run(store, settings, listed or used, config.pictures)
    notes = source.notes + [
        "kept the class list of an earlier run; --classes gives another"
    ] * bool(kept)
    return Plan(run, notes, jobs, stamps=stamps, update=update, clicked=None if listed else clicked)


def _read_as(located: Located, reading: ScanSettings) -> Located:
    """A budget that is drawn from a labelled scan follows the scene's remembered settings."""
    if isinstance(located, DrawnClicks) and isinstance(located.truth, Scan):
        return replace(located, truth=replace(located.truth, settings=reading))
    return located


def _built_in(
    scans: Mapping[str, Scan], clicked: list[str], earlier: Mapping[str, Any] | None
) -> list[str] | None:
    """The data set's own classes, unless these clicks or the store's earlier ones have others."""
    usual = classes_of(scans.values())
    if not usual or not set(usual) >= set(clicked):
        return None
    return usual if not earlier or earlier["classes"] == usual else None
