"""Decides what a run has to do, from listings and click files. It reads no scan."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from bound3d_ray.config import Config, dump_config, part_of
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import Scan, choose_scans
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.labelling.click_files import read_clicks
from bound3d_ray.labelling.click_sources import ClickSource
from bound3d_ray.labelling.jobs import Failure, GivenClicks, Run, SceneJob
from bound3d_ray.settings import Settings
from bound3d_ray.store.files import absolute, concurrently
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
    jobs: list[Job] = field(default_factory=list)
    reused: dict[str, SceneRecord] = field(default_factory=dict)
    failed: dict[str, Failure] = field(default_factory=dict)

    def outdated(self, keys: Mapping[str, str], kept: Container[str] | None = None) -> list[str]:
        """Notes as reused each scene whose result has its fingerprint, and returns the others.

        With `kept`, a result is whole only if its scene is among those.
        """
        store = self.run.store
        records, pictured = store.records(keys), store.listing("pictures")
        for name, record in records.items():
            whole = (name in pictured or not self.run.pictures) and (kept is None or name in kept)
            if whole and record.fingerprint == keys[name]:
                self.reused[name] = record
        return [name for name in keys if name not in self.reused]


def plan_labelling(
    request: LabelRequest, config: Config, truth: Mapping[str, TruthSource] | None = None
) -> Plan[SceneJob]:
    """`truth` is what lies at `request.truth`, for a caller that has listed it."""
    scans, names = choose_scans(request.scans, request.scenes, config.scans)
    source = ClickSource(
        names, read_classes(absolute(request.classes)) if request.classes else None
    )
    if request.truth and truth is None:
        truth = find_truth(absolute(request.truth), config.scans)
    located = source.locate(request.clicks, scans, truth)
    clicks = dict(
        zip(scans, concurrently(read_clicks, located.values(), request.clicks), strict=True)
    )
    given = (own.clicks for own in clicks.values() if isinstance(own, GivenClicks))
    clicked = sorted({click.label for own in given for click in own} - {""})

    store = LabelStore(request.out)
    listed = source.classes or _built_in(scans, clicked, store)
    classes = store.open_for_writing(listed or clicked, listed is not None, dump_config(config))
    settings = part_of(config, Settings)
    plan = Plan[SceneJob](
        Run(store, settings, classes, config.pictures), names.notes + source.notes
    )
    plan.failed = {name: own for name, own in clicks.items() if isinstance(own, Failure)}
    usable = {name: own for name, own in clicks.items() if not isinstance(own, Failure)}
    bounded, settings_key = store.listing("boundaries"), fingerprint(settings)
    keys = {
        name: fingerprint(
            scans[name].identity(),
            own.clicks if isinstance(own, GivenClicks) else own,
            settings_key,
        )
        for name, own in usable.items()
    }
    for name in plan.outdated(keys, bounded):
        plan.jobs.append(SceneJob(scans[name], usable[name], keys[name], name in bounded))
    return plan


def _built_in(scans: Mapping[str, Scan], clicked: list[str], store: LabelStore) -> list[str] | None:
    """The data set's own classes, unless these clicks or the store's earlier ones have others."""
    own = classes_of(scans.values())
    if not own or not set(own) >= set(clicked):
        return None
    earlier = store.description()
    return own if not earlier or earlier["classes"] == own else None
