"""A scene's clicks before they are placed: given in files, to be drawn from the truth, or none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bound3d_ray.clicks.budgets import Budget
from bound3d_ray.formats.click_table import Click
from bound3d_ray.formats.truth import TruthSource


@dataclass(frozen=True)
class GivenClicks:
    file: str
    clicks: list[Click]
    places: Sequence[str] = ()  # for clicks from several files, whose `line` is an index into this
    objects: Mapping[int, str] = field(default_factory=dict)  # by line, where the file names one
    corrects: bool = False  # whether they mend the class model's labels, rather than replace them

    def place(self, line: int) -> str:
        return self.places[line] if self.places else f"{self.file}, line {line}"


@dataclass(frozen=True)
class DrawnClicks:
    budget: Budget
    truth: TruthSource
    classes: list[str]


@dataclass(frozen=True)
class NoClicks:
    cause: str  # of the scene's failure, where no class model can label it


SceneClicks = GivenClicks | DrawnClicks | NoClicks


def views_in(clicks: SceneClicks | None) -> set[str]:
    given = clicks.clicks if isinstance(clicks, GivenClicks) else []
    return {click.pixel[0] for click in given if click.pixel}
