"""Decides which of a store's scenes have to be drawn. It reads no label file."""

import json
from dataclasses import dataclass, field, replace

from bound3d_ray.config.loading import Config, part_of, stored_config
from bound3d_ray.errors import InputError, UsageError
from bound3d_ray.formats.truth import TruthSource, find_truth
from bound3d_ray.pipelines.evaluate import truth_classes
from bound3d_ray.report.facts import FACTS, SceneFacts, folder_of, read_facts
from bound3d_ray.report.scene_step import Reporting, ReportJob
from bound3d_ray.scene import class_key
from bound3d_ray.settings import Settings
from bound3d_ray.store import files
from bound3d_ray.store.failures import read_failures
from bound3d_ray.store.fingerprint import fingerprint
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord
from bound3d_ray.store.set_aside import SetAside

_VERSION = 3  # raise it whenever the same labels would give other pictures or facts
_MADE_WITH = "bound3d-report.json"  # also marks the folder as a report's


@dataclass(frozen=True)
class ReportRequest:
    """The command's arguments, as paths or URIs."""

    out: str
    truth: str | None = None
    classes: str | None = None
    folder: str | None = None  # by default OUT/report
    suggestions: int = 10  # for each scene

    def place(self) -> str:
        return files.absolute(self.folder or f"{files.absolute(self.out)}/report")

    def as_last_made(self) -> "ReportRequest":
        """With the options of the report that is there, so that updating it keeps its truth."""
        try:
            return replace(self, **json.loads(files.read_text(f"{self.place()}/{_MADE_WITH}")))
        except (InputError, ValueError, TypeError):
            return self


@dataclass
class ReportPlan:
    """A store's scenes: those that are known, and the jobs for the rest."""

    run: Reporting
    records: dict[str, SceneRecord]
    facts: dict[str, SceneFacts] = field(default_factory=dict)
    jobs: list[ReportJob] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # of the report, not of the run
    run_failures: dict[str, str] = field(default_factory=dict)
    unfinished: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    unscored: list[str] = field(default_factory=list)  # they have ground truth, but no labels


def plan_report(request: ReportRequest, config: Config) -> ReportPlan:
    store = LabelStore(request.out)
    if not (description := store.description()):
        raise UsageError(f"{store.root}: no results of `label`, `train` or `predict` there")
    truth = find_truth(files.absolute(request.truth), config.scans) if request.truth else {}
    true_classes = truth_classes(request.classes, description, truth.values()) if truth else []
    tables, recorded, records = store.inventory()
    if truth and not truth.keys() & tables.keys():
        raise UsageError(f"{request.truth}: no ground truth for any scene in {store.root}")
    failed = {name: failure.cause for name, failure in read_failures(store).items()}
    damaged = sorted(tables.keys() & recorded.keys() - records.keys())
    records = {name: record for name, record in records.items() if name not in failed}
    # A scene that an earlier run left behind may have classes that are no longer listed.
    given, classes = sorted({n for r in records.values() for n in r.labelled}), dict[str, str]()
    for name in (*description["classes"], *given, *true_classes):
        classes.setdefault(class_key(name), name)
    colour_of = {key: number for number, key in enumerate(classes)}
    stored = stored_config(store)
    run = Reporting(
        store,
        description["command"],
        request.place(),
        part_of(stored, Settings),
        stored.scans,
        list(classes.values()),
        true_classes,
        [colour_of[class_key(name)] for name in true_classes],
        request.suggestions,
    )
    plan = ReportPlan(
        run,
        records,
        failures={scene: store.damage(scene) for scene in damaged},
        run_failures=failed,
        unfinished=sorted(tables.keys() - recorded.keys()),
        set_aside=sorted({name for _, name in SetAside(store).listing()} - {*tables, *failed}),
        unscored=sorted(truth.keys() - records.keys()),
    )
    _sort_out(plan, tables, truth, _claim(request))
    return plan


def _sort_out(
    plan: ReportPlan,
    tables: dict[str, files.Entry],
    truth: dict[str, TruthSource],
    there: dict[str, files.Entry],
) -> None:
    """Keeps the facts that still hold, makes jobs of the rest, and removes scenes that are gone."""
    run = plan.run
    colour_of = {class_key(name): number for number, name in enumerate(run.classes)}
    folders = {scene: f"scenes/{folder_of(scene)}" for scene in plan.records}
    drawn = [scene for scene, folder in folders.items() if f"{folder}/{FACTS}" in there]
    paths = [there[f"{folders[scene]}/{FACTS}"].path for scene in drawn]
    known = dict(zip(drawn, files.concurrently(read_facts, paths, run.folder), strict=True))
    for scene, record in plan.records.items():
        colours = [colour_of.get(class_key(name)) for name in record.labelled]
        judged = (truth[scene], run.true_classes, run.true_colours) if scene in truth else None
        made_of = (
            record.fingerprint,
            record.scan,
            tables[scene][1:],
            colours,
            judged,
            run.suggestions,
        )
        key, facts = fingerprint(_VERSION, *made_of), known.get(scene)
        pictures = (f"{folders[scene]}/{name}.jpg" for name in facts.pictures) if facts else ()
        if facts and facts.key == key and all(path in there for path in pictures):
            plan.facts[scene] = facts
        else:
            plan.jobs.append(ReportJob(record, key, truth.get(scene)))

    wanted = {folder_of(scene) for scene in tables}
    gone = (n for n in there if n.startswith("scenes/") and n.split("/")[1] not in wanted)
    files.concurrently(files.remove, [there[name].path for name in gone], run.folder)


def _claim(request: ReportRequest) -> dict[str, files.Entry]:
    """The folder's files, after checking that they are a report's."""
    there = files.list_files(folder := request.place())
    if there and _MADE_WITH not in there:
        raise UsageError(f"{folder}: holds other files; name a new folder with --report")
    truth, classes = (path and files.absolute(path) for path in (request.truth, request.classes))
    options = {"truth": truth, "classes": classes, "suggestions": request.suggestions}
    files.write_bytes(f"{folder}/{_MADE_WITH}", json.dumps(options).encode())
    return there
