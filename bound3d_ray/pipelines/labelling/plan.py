"""Decides what a run has to do, from listings and click files. It reads no scan."""

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from bound3d_ray.clicks.budgets import parse_budget
from bound3d_ray.clicks.files import Located
from bound3d_ray.clicks.kinds import DrawnClicks, NoClicks
from bound3d_ray.clicks.progress import in_class_order, read_annotation_progress
from bound3d_ray.clicks.sources import ClickSource
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Config, dump_config, part_of
from bound3d_ray.errors import Failure, UsageError
from bound3d_ray.formats.name_lists import Listed, read_classes
from bound3d_ray.formats.scans import Scan, find_scans
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.pipelines.garbage import seldom_collected
from bound3d_ray.pipelines.labelling.scene_reading import FirstPass, SceneJob
from bound3d_ray.pipelines.labelling.survey import ClickSurvey, LazyJobs, survey
from bound3d_ray.pipelines.plan import Plan, Run
from bound3d_ray.pipelines.prediction.predictor import Predictor, predictor_beside, spelt_as_listed
from bound3d_ray.pipelines.selection import Rerun, Selection
from bound3d_ray.pipelines.store_update import StoreUpdate
from bound3d_ray.scans.keys import Key
from bound3d_ray.scene import NONE
from bound3d_ray.settings import ScanSettings, Settings
from bound3d_ray.store.class_model_file import ClassModelReference
from bound3d_ray.store.files import absolute, bucket_of
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.label_store import METHOD_VERSION, LabelStore
from bound3d_ray.store.records import SceneRecord

_KEPT_CLASSES = "kept the class list of an earlier run; --classes gives another"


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
    refit: bool = False
    model: str | None = None  # whose predictions the clicks correct
    held_out: Collection[str] = ()  # scenes that the class model must not learn from
    keeps_old_labels: bool = False  # those from before the scorer, which a training rests on


class LabelPlanner:
    """Takes the store over. What is redone depends on the class model, so `plan` comes after it."""

    @seldom_collected()
    def __init__(
        self,
        request: LabelRequest,
        config: Config,
        found: Mapping[str, Scan] | None = None,
        truth: Mapping[str, TruthSource] | None = None,
    ) -> None:
        """`found` and `truth` are what lies at the request's paths, if the caller has listed it."""
        self.request, self._read_many = request, reader_for(config)
        self._started = time.perf_counter()
        store, root = LabelStore(request.out), absolute(request.scans)
        settings = part_of(config, Settings)
        predictor = _predictor(request, store, config)
        found = found or find_scans(root, config.scans, self._read_many)
        selection = Selection.of(root, found, request.scenes, store)
        earlier = store.earlier_run()
        kept = earlier["classes"] if earlier and earlier["classes_listed"] else None
        if request.classes or kept == classes_of(found.values()):
            kept = None  # a data set's own list holds only while the clicks keep to it
        if request.truth and truth is None:
            truth = find_truth(absolute(request.truth), config.scans)
        source = ClickSource(
            selection.names, read_classes(request.classes) if request.classes else kept
        )
        located = source.locate(request.clicks, selection.chosen, truth)
        predicted = spelt_as_listed(predictor, source.classes, request.model)
        self._notes = source.notes + [_KEPT_CLASSES] * bool(kept)

        kinds = ["boundaries"] + ["pictures"] * config.pictures
        update = StoreUpdate(store, selection, request.rerun, settings, kinds, self._read_many)
        self.update, self.settings_key = update, fingerprint(settings)
        self._located = {n: _read_as(located[n], scan.settings) for n, scan in update.scans.items()}
        self._stamps, self._unchanged = self._stamp()
        self.surveys: dict[str, ClickSurvey] = {}
        self.survey(name for name in update.scans if name not in self._unchanged)
        update.fail(source.misnamed(self.unclicked(), update.records.keys() - found.keys()))
        self._bounded, self.first_passes = set(store.listing("boundaries")), dict[str, FirstPass]()

        clicked = set[str]().union(*self.clicked_classes().values())
        self._order = _class_order(request, predictor)
        used = in_class_order(self._order, clicked - {NONE} | predicted)
        self._listed = source.classes or _built_in(
            update.scans, sorted(clicked - {NONE} | predicted), earlier
        )
        # Until the run ends, the files that it has yet to replace may hold other classes.
        meanwhile = in_class_order(self._order, {*used, *update.classes()})
        stored = dump_config(replace(config, scans=update.reading() or config.scans))
        store.open_for_writing(self._listed or meanwhile, self._listed is not None, stored)
        is_calibrated = settings.fill.enabled and (not predictor or predictor.is_calibrated)
        classes = self._listed or used
        self.run = Run(store, settings, classes, config.pictures, is_calibrated, None, predictor)
        self._predicted = predicted
        self._has_unwanted = NONE in clicked and NONE not in self.run.classes

    def survey(self, names: Iterable[str]) -> None:
        """Reads the clicks of those scenes whose clicks it has yet to read."""
        unread = [name for name in names if name not in self.surveys]
        scenes = [(self.update.scans[name], self._located[name]) for name in unread]
        read = self._read_many(partial(survey, self.settings_key), scenes, self.request.clicks)
        surveyed = dict(zip(unread, read, strict=True))
        self.update.fail({name: got for name, got in surveyed.items() if isinstance(got, Failure)})
        self.surveys |= {n: got for n, got in surveyed.items() if isinstance(got, ClickSurvey)}

    def clicked_classes(self) -> dict[str, Collection[str]]:
        """For each scene that has clicks, whether it is of this run or only in the store."""
        records, surveys = self.update.whole_records(), self.surveys
        stored = {n: r.clicked() for n, r in records.items() if r.clicks and n not in surveys}
        return stored | {name: clicks.labels for name, clicks in surveys.items() if clicks.labels}

    def corrects_model(self, name: str) -> bool:
        """Whether the scene's clicks are corrections, which say nothing of its other objects."""
        clicks = self.surveys.get(name)
        return clicks.corrects if clicks else self.update.whole_records()[name].corrects

    def job(self, name: str, judge: str | None = None) -> SceneJob:
        clicks, first = self.surveys[name], self.first_passes.get(name)
        job = SceneJob(
            self.update.scans[name],
            clicks.clicks(),
            clicks.key.judged(judge),
            name in self._bounded,
        )
        return replace(job, has_boundaries=True, first_pass=first) if first else job

    @seldom_collected()
    def plan(self, model: ClassModelReference | None = None) -> Plan[SceneJob]:
        update, judge, predictor = self.update, None, self.run.predictor
        is_scored = self.run.settings.fill.enabled or self._has_unwanted
        if is_scored and not self.request.keeps_old_labels:
            helper = predictor.key if predictor else model and model.digest
            judge = fingerprint(METHOD_VERSION, helper, self._has_unwanted)
        for name, record in self._unchanged.items():
            if record.judged_by == judge and name not in update.failed:
                update.reuse(name, Key(record.fingerprint, record.recipe, judge))
        due = [n for n in update.scans if n not in update.reused and n not in update.failed]
        self.survey(due)
        if not (model or predictor):
            absent = {name: self.surveys[name].clicks() for name in self.unclicked()}
            update.fail({n: Failure(c.cause) for n, c in absent.items() if isinstance(c, NoClicks)})
        due = [name for name in due if name not in update.failed]
        due = [n for n in due if not update.reuse(n, self.surveys[n].key.judged(judge))]
        lost = (n for n in self.unclicked() if n in update.records and update.records[n].clicks)
        update.put_aside(dict.fromkeys(lost, "its clicks are gone, so the model labels it"))
        clicked = {label for name in due for label in self.surveys[name].labels or ()}
        return Plan(
            replace(self.run, class_model=model),
            self._notes,
            LazyJobs(due, partial(self.job, judge=judge)),
            stamps=self._stamps,
            update=update,
            clicked=None if self._listed else clicked - {NONE} | self._predicted,
            class_order=self._order,
            started=self._started,
        )

    def _stamp(self) -> tuple[dict[str, str], dict[str, SceneRecord]]:
        """A bucket's listing tells what is new: an ETag, unlike a time, changes with any click."""
        scans = self.update.scans if bucket_of(self.request.clicks) else {}
        stamps = {
            name: fingerprint(scan.identity(), self._located[name], self.settings_key)
            for name, scan in scans.items()
        }
        records = self.update.whole_records()
        return stamps, {
            n: records[n] for n in stamps if n in records and records[n].stamp == stamps[n]
        }

    def unclicked(self) -> list[str]:
        names = {name for name, clicks in self.surveys.items() if clicks.labels is None}
        names.update(name for name, record in self._unchanged.items() if not record.clicks)
        return sorted(names - self.update.failed.keys())


def _predictor(request: LabelRequest, store: LabelStore, config: Config) -> Predictor | None:
    if not request.model:
        return None
    if absolute(request.model) == store.root:
        raise UsageError(f"{store.root}: is both --model and --out; choose a new --out")
    if not config.fill.enabled:
        raise UsageError("--model needs the fill; leave out fill.enabled=false")
    return predictor_beside(request.model, config)


def _class_order(request: LabelRequest, predictor: Predictor | None) -> list[str]:
    """The viewer's, so that a class has one colour there and in the results."""
    is_file = not parse_budget(request.clicks)
    order = read_annotation_progress(absolute(request.clicks)).classes if is_file else []
    return order or (predictor.classes if predictor else [])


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
