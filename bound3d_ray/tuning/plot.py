"""A search as one picture: its course, purity against coverage, and the score by each setting."""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from bound3d_ray.tuning.plan import SearchPlan
from bound3d_ray.tuning.space import Range
from bound3d_ray.tuning.trials import Trial, best_trial

_COLUMNS = 3
_STYLES: dict[str, dict[str, Any]] = {
    "stopped early (score so far)": {"facecolors": "none", "edgecolors": "0.6", "s": 22},
    "below min_purity": {"color": "tab:red", "marker": "x", "s": 22},
    "finished": {"color": "tab:blue", "s": 22},
    "start": {"color": "black", "marker": "s", "s": 40},
    "best": {"color": "tab:orange", "marker": "*", "s": 170},
}


def draw_search(plan: SearchPlan, trials: Sequence[Trial]) -> bytes:
    least = plan.config.search.min_purity
    finished = [trial for trial in trials if trial.state == "finished"]
    stopped = [trial for trial in trials if trial.state == "stopped"]
    best = best_trial(finished, least)
    impure = [trial for trial in finished if trial.scores[-1].purity < least]
    pure = [trial for trial in finished if trial not in impure]
    groups = stopped, impure, pure, [t for t in finished if t.number == 0], [best] if best else []

    def scatter(axes: Axes, title: str, x: Callable[[Trial], Any], y: str = "miou") -> None:
        for (name, style), group in zip(_STYLES.items(), groups, strict=True):
            if heights := [getattr(trial.scores[-1], y) for trial in group]:
                axes.scatter([x(trial) for trial in group], heights, label=name, **style)
        axes.set(xlabel=title, ylabel="mIoU" if y == "miou" else y)
        axes.grid(alpha=0.25)

    count = len(plan.space) + 1 + (not plan.trains)
    rows = math.ceil(count / _COLUMNS)
    figure = Figure((4 * min(count, _COLUMNS), 3 * rows + 0.7), layout="constrained")
    panels = (figure.add_subplot(rows, min(count, _COLUMNS), n + 1) for n in range(count))

    course = next(panels)
    scatter(course, "trial", lambda trial: trial.number)
    leaders = [best_trial(trials[: n + 1], least) for n in range(len(trials))]
    heights = [leader.scores[-1].miou if leader else math.nan for leader in leaders]
    course.step(range(len(trials)), heights, "tab:orange", where="post", zorder=0)
    course.xaxis.set_major_locator(MaxNLocator(integer=True))
    if not plan.trains:  # a network labels every point
        scatter(axes := next(panels), "coverage", lambda trial: trial.scores[-1].coverage, "purity")
        if least:
            axes.axhline(least, color="tab:red", linewidth=1)
    for (key, dimension), axes in zip(plan.space.items(), panels, strict=True):
        scatter(axes, key, _place(axes, key, dimension, trials[0].values[key]))

    figure.suptitle(f"{'The network' if plan.trains else 'Labels'}, on {plan.identity()['score']}")
    figure.legend(*course.get_legend_handles_labels(), loc="outside lower center", ncols=5)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return picture.getvalue()


def _place(
    axes: Axes, key: str, dimension: Range | list[Any], start: Any
) -> Callable[[Trial], Any]:
    """Sets a setting's axis up, and says where on it a trial lies."""
    if isinstance(dimension, list):
        choices = list(dict.fromkeys([*dimension, start]))
        axes.set_xticks(range(len(choices)), list(map(str, choices)))
        axes.set_xlim(-0.5, len(choices) - 0.5)
        return lambda trial: choices.index(trial.values[key])
    if dimension.log:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
    elif isinstance(dimension.low, int):
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return lambda trial: trial.values[key]
