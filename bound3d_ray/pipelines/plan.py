"""What a run that writes labels has to do, and its summary once it has."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from bound3d_ray.clicks.progress import in_class_order
from bound3d_ray.errors import Failure
from bound3d_ray.method.review.purity import pooled
from bound3d_ray.pipelines.garbage import seldom_collected
from bound3d_ray.pipelines.store_update import StoreUpdate
from bound3d_ray.pipelines.summary import ClassModelSummary, Summary, UnclickedSummary
from bound3d_ray.settings import Settings
from bound3d_ray.store.class_model_file import ClassModelReference
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.store.records import SceneRecord

if TYPE_CHECKING:
    from bound3d_ray.pipelines.prediction.predictor import Predictor

Job = TypeVar("Job")


@dataclass(frozen=True)
class Run:
    """What all of a run's scenes share."""

    store: LabelStore
    settings: Settings
    classes: list[str]
    pictures: bool
    is_calibrated: bool = True  # whether the confidence gives an estimate of the purity
    class_model: ClassModelReference | None = None
    predictor: "Predictor | None" = None  # whose labels the clicks correct


@dataclass
class Plan(Generic[Job]):
    run: Run
    notes: list[str]
    jobs: Sequence[Job] = ()
    reused: dict[str, SceneRecord] = field(default_factory=dict)
    failed: dict[str, Failure] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)  # for the index of records
    update: StoreUpdate | None = None
    clicked: set[str] | None = None  # the classes of the clicks, where no list names them
    class_order: Sequence[str] = ()
    class_model: ClassModelSummary | None = None
    started: float = field(default_factory=time.perf_counter)


@seldom_collected()
def conclude(
    plan: Plan[Any],
    outcomes: Mapping[str, SceneRecord | Failure],
    arrival_rates: Mapping[str, list[float]] | None = None,
    training: dict[str, Any] | None = None,
) -> Summary:
    """Writes the index and summary.json."""
    store, earlier = plan.run.store, {}
    if update := plan.update:
        earlier = update.finish(outcomes)
        plan = replace(plan, notes=update.notes + plan.notes, failed=update.failed)
        plan.reused = dict(sorted(update.reused.items()))
        if plan.clicked is not None:
            plan.run = replace(
                plan.run, classes=in_class_order(plan.class_order, plan.clicked | update.classes())
            )
            store.describe(plan.run.classes, False)
    store.update_index(
        [
            replace(outcome, stamp=plan.stamps.get(name, ""))
            for name, outcome in chain(plan.reused.items(), outcomes.items())
            # One that has its stamp came from the index.
            if isinstance(outcome, SceneRecord) and outcome.stamp != (plan.stamps.get(name) or None)
        ]
    )
    summary = _summarise(plan, outcomes, earlier, arrival_rates or {}, training)
    unstored = "out", "evaluation", *["training"] * (not training)
    store.write_json("summary.json", {k: v for k, v in vars(summary).items() if k not in unstored})
    return summary


def _summarise(
    plan: Plan[Any],
    outcomes: Mapping[str, SceneRecord | Failure],
    earlier_failures: dict[str, str],
    arrival_rates: Mapping[str, list[float]],
    training: dict[str, Any] | None,
) -> Summary:
    done = {
        name: outcome
        for name, outcome in sorted(outcomes.items())
        if isinstance(outcome, SceneRecord)
    }
    records = dict(sorted((done | plan.reused).items()))
    failed = plan.failed | {
        name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Failure)
    }
    by_class, by_stage = Counter(dict.fromkeys(plan.run.classes, 0)), Counter[str]()
    objects = Counter(by_class)
    for record in records.values():
        by_class.update(record.labelled)
        objects.update(record.objects)
    for record in done.values():
        by_stage.update(record.seconds)
    is_label = plan.run.store.command == "label"
    unclicked = [record for record in records.values() if is_label and not record.clicks]
    return Summary(
        labelled=list(done),
        reused=list(plan.reused),
        failures={name: failure.cause for name, failure in sorted(failed.items())},
        earlier_failures=earlier_failures,
        set_aside=dict(sorted(plan.update.set_aside.items())) if plan.update else {},
        notes=plan.notes + [f"{name}: {note}" for name, r in records.items() for note in r.notes],
        points=sum(record.points for record in records.values()),
        points_by_class=dict(by_class),
        objects_by_class=dict(objects),
        unwanted_points=sum(record.unwanted for record in records.values()),
        estimated_purity=_estimate(records.values()),
        class_model=plan.class_model,
        unclicked=_unclicked(unclicked) if unclicked else None,
        arrival_rates={
            name: arrival_rates.get(name, r.arrival_rates) for name, r in records.items()
        },
        seconds_by_stage={stage: round(spent, 2) for stage, spent in by_stage.items()},
        seconds=round(time.perf_counter() - plan.started, 2),
        training=training,
        out=plan.run.store.root,
    )


def _estimate(records: Iterable[SceneRecord]) -> dict[str, float] | None:
    judged = [
        (record.estimated_purity, sum(record.labelled.values()))
        for record in records
        if record.estimated_purity is not None
    ]
    estimate = pooled(judged)
    return estimate._asdict() | {"scenes": len(judged)} if estimate else None


def _unclicked(records: list[SceneRecord]) -> UnclickedSummary:
    return UnclickedSummary(
        scenes=[record.scene for record in records],
        points=sum(record.points for record in records),
        labelled_points=sum(sum(record.labelled.values()) for record in records),
        estimated_purity=_estimate(records),
    )
