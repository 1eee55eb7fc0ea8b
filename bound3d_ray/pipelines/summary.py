"""What a run did, as summary.json holds it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from bound3d_ray.method.review.purity import pooled
from bound3d_ray.pipelines.garbage import seldom_collected
from bound3d_ray.pipelines.labelling.jobs import Failure
from bound3d_ray.pipelines.labelling.plan import Plan
from bound3d_ray.store.label_store import SceneRecord


@dataclass(frozen=True)
class Summary:
    labelled: list[str]
    reused: list[str]
    failures: dict[str, str]
    earlier_failures: dict[str, str]  # of scenes that this run did not take up
    set_aside: dict[str, str]  # why
    notes: list[str]
    points: int
    points_by_class: dict[str, int]
    estimated_purity: dict[str, float] | None  # purity, low and high in %, over so many scenes
    arrival_rates: dict[str, list[float]]  # by scene, one for each round
    seconds_by_stage: dict[str, float]  # of one core, for the scenes that this run labelled
    seconds: float


@seldom_collected()
def conclude(
    plan: Plan[Any],
    outcomes: Mapping[str, SceneRecord | Failure],
    arrival_rates: Mapping[str, list[float]],
    seconds: float,
    **more: object,
) -> Summary:
    """Writes the index and summary.json."""
    store, earlier = plan.run.store, {}
    if update := plan.update:
        earlier = update.finish(outcomes)
        plan = replace(plan, notes=update.notes + plan.notes, failed=update.failed)
        plan.reused = dict(sorted(update.reused.items()))
        if plan.clicked is not None:
            plan.run = replace(plan.run, classes=sorted(plan.clicked | update.classes()))
            store.describe(plan.run.classes, False)
    store.update_index(
        [
            replace(own, stamp=plan.stamps.get(name, ""))
            for name, own in chain(plan.reused.items(), outcomes.items())
            # One that has its stamp came from the index.
            if isinstance(own, SceneRecord) and own.stamp != (plan.stamps.get(name) or None)
        ]
    )
    summary = _summarise(plan, outcomes, earlier, arrival_rates, seconds)
    store.write_json("summary.json", vars(summary) | more)
    return summary


def _summarise(
    plan: Plan[Any],
    outcomes: Mapping[str, SceneRecord | Failure],
    earlier_failures: dict[str, str],
    arrival_rates: Mapping[str, list[float]],
    seconds: float,
) -> Summary:
    done = {name: own for name, own in sorted(outcomes.items()) if isinstance(own, SceneRecord)}
    records = dict(sorted((done | plan.reused).items()))
    failed = plan.failed | {name: own for name, own in outcomes.items() if isinstance(own, Failure)}
    by_class, by_stage = Counter(dict.fromkeys(plan.run.classes, 0)), Counter[str]()
    for record in records.values():
        by_class.update(record.labelled)
    for record in done.values():
        by_stage.update(record.seconds)
    judged = [
        (r.estimated_purity, sum(r.labelled.values()))
        for r in records.values()
        if r.estimated_purity is not None
    ]
    estimate = pooled(judged)
    return Summary(
        labelled=list(done),
        reused=list(plan.reused),
        failures={name: failure.cause for name, failure in sorted(failed.items())},
        earlier_failures=earlier_failures,
        set_aside=dict(sorted(plan.update.set_aside.items())) if plan.update else {},
        notes=plan.notes + [f"{name}: {note}" for name, r in records.items() for note in r.notes],
        points=sum(record.points for record in records.values()),
        points_by_class=dict(by_class),
        estimated_purity=estimate._asdict() | {"scenes": len(judged)} if estimate else None,
        arrival_rates={
            name: arrival_rates.get(name, r.arrival_rates) for name, r in records.items()
        },
        seconds_by_stage={stage: round(spent, 2) for stage, spent in by_stage.items()},
        seconds=round(seconds, 2),
    )
