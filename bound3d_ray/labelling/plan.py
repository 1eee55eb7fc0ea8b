"""Decides what a run has to do, from listings and click files. It reads no scan."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from bound3d_ray.config import Config, dump_config, part_of
from bound3d_ray.formats.name_lists import read_classes
from bound3d_ray.formats.scans import choose_scans
from bound3d_ray.labelling.click_sources import ClickSource
from bound3d_ray.labelling.jobs import Failure, GivenClicks, Run, SceneJob
from bound3d_ray.settings import Settings
from bound3d_ray.store.files import absolute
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


def plan_labelling(request: LabelRequest, config: Config) -> Plan[SceneJob]:
    scans, names = choose_scans(request.scans, request.scenes)
    listed = read_classes(absolute(request.classes)) if request.classes else None
    source = ClickSource(names, listed)
    clicks = source.gather(request.clicks, scans, request.truth)
    given = (own.clicks for own in clicks.values() if isinstance(own, GivenClicks))
    classes = listed or sorted({click.label for own in given for click in own} - {""})

    store = LabelStore(request.out)
    classes = store.open_for_writing(classes, listed is not None, dump_config(config))
    settings = part_of(config, Settings)
    plan = Plan[SceneJob](Run(store, settings, classes, config.pictures), source.notes)
    records = store.records(scans)
    pictured, bounded = store.listing("pictures"), store.listing("boundaries")
    settings_key = fingerprint(settings)
    for name, scan in scans.items():
        if isinstance(own := clicks[name], Failure):
            plan.failed[name] = own
            continue
        key = fingerprint(scan, own.clicks if isinstance(own, GivenClicks) else own, settings_key)
        whole = name in records and name in bounded and (name in pictured or not config.pictures)
        if whole and records[name].fingerprint == key:
            plan.reused[name] = records[name]
        else:
            plan.jobs.append(SceneJob(scan, own, key, name in bounded))
    return plan
