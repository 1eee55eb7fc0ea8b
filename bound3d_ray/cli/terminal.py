"""Progress and results as text."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NoReturn

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from bound3d_ray.cluster.observer import Observer, Value
from bound3d_ray.pipelines.summary import Evaluation, Summary
from bound3d_ray.store import set_aside

_MOST_NOTES, _MOST_NAMED = 40, 20
# Lists of numbers, but not those in a remedy such as scans.depth_scale=5000.
_PARTICULARS = re.compile(r"(=\S+)|-?\d[\d.,e+ …-]*")
_SECONDS_BETWEEN_LINES = 5.0


def console(errors: bool = False) -> Console:
    """Prints users' names and paths as they are: no markup, no emoji codes, no line breaks."""
    return Console(stderr=errors, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(line: str) -> None:
    console().print(line)


class Terminal(Observer):
    def say(self, line: str) -> None:
        say(line)

    def failed(self, causes: Mapping[str, str]) -> None:
        print_failures(causes)

    def follow(
        self, ended: Iterable[tuple[str, Value]], total: int, doing: str
    ) -> Iterator[tuple[str, Value]]:
        """A bar on a terminal, and a plain line now and then in a log."""
        screen, last_line = console(errors=True), 0.0
        columns, is_log = (
            (*Progress.get_default_columns(), MofNCompleteColumn()),
            not screen.is_terminal,
        )
        with Progress(*columns, console=screen, transient=True, disable=is_log) as bar:
            task = bar.add_task(doing, total=total)
            for done, (scene, outcome) in enumerate(ended, 1):
                bar.advance(task)
                if is_log and (
                    done == total or time.monotonic() - last_line > _SECONDS_BETWEEN_LINES
                ):
                    screen.print(f"{done}/{total} scenes done, last {scene} ({doing.lower()})")
                    last_line = time.monotonic()
                yield scene, outcome


def finish(*summaries: Summary) -> NoReturn:
    raise typer.Exit(int(not all(summary.complete for summary in summaries)))


def printed(summary: Summary) -> Summary:
    screen, labelled, out = console(), sum(summary.points_by_class.values()), summary.out
    screen.print(
        f"Scenes: {len(summary.labelled)} labelled, {len(summary.reused)} reused, "
        f"{len(summary.failures)} failed, in {summary.seconds:.1f} s"
    )
    if summary.points:
        table = _table("Class", "Labelled points", "% of all points", "Objects")
        objects = summary.objects_by_class | {"(all)": sum(summary.objects_by_class.values())}
        unwanted = [("(unwanted)", summary.unwanted_points)] * bool(summary.unwanted_points)
        for name, points in [*summary.points_by_class.items(), ("(all)", labelled), *unwanted]:
            share = f"{100 * points / summary.points:.1f}"
            table.add_row(name, f"{points:,}", share, f"{objects.get(name) or '-'}")
        screen.print(table)
        if estimate := summary.estimated_purity:
            line = "Estimated purity: {purity}% (90% interval {low} to {high}) in {scenes} scene(s)"
            screen.print(line.format(**estimate) + "; `bound3d report` shows where to look")
        if rounds := sorted(
            Counter(map(len, filter(None, summary.arrival_rates.values()))).items()
        ):
            screen.print("Rounds: " + ", ".join(f"{n} in {count} scene(s)" for n, count in rounds))
    for line in _collection_lines(summary):
        screen.print(line)
    if validation := (summary.training or {}).get("validation"):
        _print_validation(len(validation["scenes"]), validation["scores"][-1])
    if stages := summary.seconds_by_stage:
        screen.print(
            "Time on workers: " + ", ".join(f"{name} {stages[name]:.1f} s" for name in stages)
        )
    notes = (note.partition(": ")[::2] for note in summary.notes)
    of_scenes = [(scene, text) for scene, text in notes if scene in summary.arrival_rates]
    general = summary.notes[: len(summary.notes) - len(of_scenes)]
    lines = general + once_each(of_scenes)
    for line in lines[:_MOST_NOTES]:
        screen.print(f"Note: {line}")
    if len(lines) > _MOST_NOTES:
        screen.print(f"{len(lines) - _MOST_NOTES} more notes are in summary.json")
    for line in once_each(summary.set_aside.items()):
        screen.print(f"Set aside {line}")
    if summary.set_aside:
        screen.print(f"Their files are in {out}/{set_aside.FOLDER}, until their inputs come back")
    if earlier := summary.earlier_failures:
        screen.print(f"Failed in an earlier run, and not tried now: {_some(list(earlier))}")
    screen.print(f"Results: {out}")
    print_failures(summary.failures)
    if summary.evaluation:
        print_evaluation(summary.evaluation)
    return summary


def _print_validation(scenes: int, scores: Mapping[str, Any]) -> None:
    table = _table("Validation class", "IoU with spread labels %", "Clicks", "Clicks right %")
    for name, figures in scores["classes"].items():
        table.add_row(name, *("-" if value is None else str(value) for value in figures.values()))
    console().print(table)
    say(
        f"Validation on {scenes} unseen scene(s): mIoU {scores['miou']} against their spread "
        "labels. Those lack the hardest points, so the true mIoU is lower"
    )


def _collection_lines(summary: Summary) -> Iterator[str]:
    if model := summary.class_model:
        size, why = f"{len(model['scenes'])} scene(s)", model["fitted_because"]
        yield "Class model: " + (
            f"fitted on {size}, since {why}" if why else f"kept, from {size}; --refit fits it again"
        )
    if unclicked := summary.unclicked:
        share, estimate = (
            unclicked["labelled_points"] / unclicked["points"],
            unclicked["estimated_purity"],
        )
        yield (
            f"Without clicks: {len(unclicked['scenes']):,} scene(s), of whose points the "
            f"{'class ' * bool(model)}model labelled {share:.1%}"
            + (f" at an estimated purity of {estimate['purity']}%" if estimate else "")
        )


def print_evaluation(evaluation: Evaluation) -> None:
    screen, scores = console(), evaluation.scores
    if scores.scenes:
        table = _table(
            "Class",
            "Clicks" if evaluation.of_clicks else "True points",
            "Coverage %",
            "Purity %",
            "IoU %",
        )
        for name, figures in scores.classes.items():
            purity = "-" if figures.purity is None else str(figures.purity)
            table.add_row(
                name, f"{figures.points:,}", str(figures.coverage), purity, str(figures.iou)
            )
        screen.print(table)
        overall = f"coverage {scores.coverage}, purity {scores.purity}, mIoU {scores.miou}"
        screen.print(
            f"{scores.scenes} scene(s), at their clicks: {overall}\n"
            "A click counts a small object like a large one, so scores over all points are higher"
            if evaluation.of_clicks
            else f"{scores.scenes} scene(s): {overall}, spill {scores.spill}\n"
            f"At boundaries: coverage {scores.boundary_coverage}, "
            f"purity {scores.boundary_purity}, mIoU {scores.boundary_miou}"
        )
    if objects := evaluation.objects:
        screen.print(
            f"{objects.true:,} true objects: mean IoU {objects.mean_iou}, {objects.recall}% found "
            f"(IoU 50 or more); {objects.precision}% of the labelled objects are one of those"
        )
    if missing := evaluation.unlabelled:
        screen.print(f"Not scored: {len(missing)} scene(s) with no labels, such as {missing[0]}")
    print_failures(evaluation.failures)


def print_failures(failures: Mapping[str, str]) -> None:
    screen = console(errors=True)
    for line in once_each(failures.items()):
        screen.print(f"Failed {line}", style="red")


def once_each(causes: Iterable[tuple[str, str]]) -> list[str]:
    """Takes scenes and their causes. Those that differ only in names and numbers are told once."""
    alike = defaultdict[str, list[tuple[str, str]]](list)
    for scene, cause in causes:
        alike[_PARTICULARS.sub(r"\1", cause.replace(scene, ""))].append((scene, cause))
    return [
        f"{scene}: {cause}"
        + f"\n  The same in {len(rest):,} more scene(s): {_some([n for n, _ in rest])}" * bool(rest)
        for (scene, cause), *rest in alike.values()
    ]


def _some(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {rest:,} others" * (rest > 0)


def _table(first: str, *numbers: str) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column(first, overflow="fold")
    for heading in numbers:
        table.add_column(heading, justify="right")
    return table
