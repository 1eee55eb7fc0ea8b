"""The `search` section of a config."""

from dataclasses import dataclass
from typing import Any, Literal

from bound3d_ray.settings import setting


@dataclass(frozen=True)
class SearchSettings:
    space: dict[str, Any] | None = setting(None, "For `tune`: each setting's range or choices")
    trials: int = setting(40, "Trials to run, the starting settings included", ge=1, le=1000)
    target: Literal["auto", "labels", "network"] = setting(
        "auto", "What is scored: `labels`, `network`, or `auto` for labels where that suffices"
    )
    min_purity: float = setting(0.0, "Purity that the best trial needs, in percent", ge=0, le=100)
    scenes: int = setting(50, "Most scenes that a trial is scored on", ge=1)
    validation_scenes: str | None = setting(
        None, "List of the scenes to score on, below `data.root`; by default some training scenes"
    )
    stages: int = setting(3, "Times that a trial is scored; 1 stops none early", ge=1, le=8)
    draws: int = setting(4, "Stand-ins that are drawn for each held-out click", ge=1, le=64)
    parallel: int | None = setting(
        None, "Trials at once; by default one training, or as many labellings as fit", ge=1, le=64
    )
