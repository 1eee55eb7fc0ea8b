"""A scene's clicks before they are placed: given in files, or to be drawn from the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

from bound3d_ray.clicks.budgets import Budget
from bound3d_ray.formats.click_table import Click
from bound3d_ray.formats.truth import TruthSource


@dataclass(frozen=True)
class GivenClicks:
    file: str
    clicks: list[Click]
    places: Sequence[str] = ()  # for clicks from several files, whose `line` is an index into this

    def place(self, line: int) -> str:
        return self.places[line] if self.places else f"{self.file}, line {line}"


@dataclass(frozen=True)
class DrawnClicks:
    budget: Budget
    truth: TruthSource
    classes: list[str]


def views_in(clicks: GivenClicks | DrawnClicks | None) -> set[str]:
    given = clicks.clicks if isinstance(clicks, GivenClicks) else []
    return {click.pixel[0] for click in given if click.pixel}
