"""index.html: the collection at a glance, and a row of data for each scene."""

import json
import posixpath
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from bound3d_ray.errors import InputError
from bound3d_ray.method.metrics import Scores
from bound3d_ray.method.review.purity import Estimate, pooled
from bound3d_ray.render import palette
from bound3d_ray.report.charts import arrival_chart, training_charts
from bound3d_ray.report.facts import SceneFacts, folder_of
from bound3d_ray.report.layers import HEIGHT, VERDICTS, WIDTH
from bound3d_ray.report.markup import render
from bound3d_ray.report.plan import ReportPlan
from bound3d_ray.report.tables import doubt_table, doubtful_clicks, ranked_suggestions
from bound3d_ray.report.truth import judge
from bound3d_ray.store.files import read_text, write_bytes

_MOST_LISTED = 100  # failures, notes or doubtful clicks
_BEST_PLACES = 10


class Written(NamedTuple):
    page: str
    estimate: Estimate | None
    doubtful_clicks: int


def write_index(plan: ReportPlan) -> Written:
    run, facts = plan.run, dict(sorted(plan.facts.items()))
    records = [plan.records[scene] for scene in facts]
    by_class, objects = Counter(dict.fromkeys(run.classes, 0)), Counter[str]()
    for record in records:
        by_class.update(record.labelled)
        objects.update(record.objects)
    judged = [
        (scene_facts.purity, sum(count for _, count in scene_facts.labelled))
        for scene_facts in facts.values()
        if scene_facts.purity is not None
    ]
    estimate, doubts = pooled(judged), doubtful_clicks(facts)
    flags = defaultdict[str, dict[int, str]](dict)
    for place, likelier in doubts:
        flags[place.scene][place.number] = likelier

    truth = judge(facts, run.true_classes)
    scores = truth.by_scene if truth else {}
    colours = {name: palette.css(palette.class_colour(n)) for n, name in enumerate(run.classes)}
    colours |= {
        n: colours[run.classes[c]] for n, c in zip(run.true_classes, run.true_colours, strict=True)
    }
    ramp = palette.confidence_entries(np.linspace(0, 1, 16))
    summary = _last_summary(run.store.root)
    page = render(
        "report/page/index.html",
        title=posixpath.basename(run.store.root),
        command=run.command,
        points=sum(record.points for record in records),
        clicks=sum(record.clicks for record in records),
        by_class=by_class,
        colours=colours,
        ramp=list(map(palette.css, palette.confidence_palette()[ramp])),
        verdicts={text: palette.css(colour) for text, colour in VERDICTS.items()},
        estimate=estimate,
        objects=objects,
        truth=truth,
        true_classes=run.true_classes,
        unscored=plan.unscored,
        set_aside={name: summary.get("set_aside", {}).get(name, "") for name in plan.set_aside},
        arrival=arrival_chart([record.arrival_rates for record in records]),
        curves=training_charts(run.store.root) if run.command == "train" else [],
        validation=(summary.get("training") or {}).get("validation"),
        failures=plan.run_failures
        | dict.fromkeys(plan.unfinished, "its labels are damaged, or were still being written")
        | {scene: f"it cannot be shown: {cause}" for scene, cause in plan.failures.items()},
        notes=summary.get("notes", []),
        doubts=doubts,
        places=ranked_suggestions(facts)[:_BEST_PLACES],
        most=_MOST_LISTED,
        folder_of=folder_of,
        side=(WIDTH, HEIGHT),
        rows=[
            _row(plan, scene_facts, flags.get(s), scores.get(s)) for s, scene_facts in facts.items()
        ],
    )
    write_bytes(f"{run.folder}/doubtful-clicks.csv", doubt_table(doubts))
    write_bytes(f"{run.folder}/index.html", page.encode(errors="replace"))
    return Written(f"{run.folder}/index.html", estimate, len(doubts))


def _row(
    plan: ReportPlan, facts: SceneFacts, flags: dict[int, str] | None, scores: Scores | None
) -> list[object]:
    """As table.js reads it."""
    record = plan.records[facts.scene]
    return [
        facts.scene,
        folder_of(facts.scene),
        round(100 * facts.doubt, 1),
        round(100 * sum(record.labelled.values()) / record.points, 1),
        None if facts.purity is None else round(100 * facts.purity, 1),
        record.points,
        record.clicks,
        sum(mark.worth for mark in facts.suggestions[:1]),
        flags,
        *((scores.purity, scores.miou) if scores else ()),
    ]


def _last_summary(root: str) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(f"{root}/summary.json")))
    except (InputError, ValueError):
        return {"notes": ["There is no summary.json. Has the run ended?"]}
