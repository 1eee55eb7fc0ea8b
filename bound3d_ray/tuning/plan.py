"""Decides what a search scores, and on which scenes. It reads no scan."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from bound3d_ray.clicks.budgets import Budget, parse_budget
from bound3d_ray.cluster.observer import SILENT, Observer
from bound3d_ray.cluster.reading import reader_for
from bound3d_ray.config.loading import Config, flatten, part_of
from bound3d_ray.config.training import LearningSettings
from bound3d_ray.errors import UsageError
from bound3d_ray.formats.scans import Scan, choose_scans
from bound3d_ray.formats.truth import TruthSource, classes_of, find_truth
from bound3d_ray.pipelines.label import label
from bound3d_ray.pipelines.labelling.plan import LabelRequest
from bound3d_ray.pipelines.summary import Summary
from bound3d_ray.settings import Settings
from bound3d_ray.store.files import absolute
from bound3d_ray.tuning.space import Space, check_usable, read_space, values_of

LABELLING_KEYS = frozenset(dict(flatten(asdict(Settings()))))

_HELD_OUT_SHARE = 0.25  # of the training scenes, where a network is scored and no list names any


@dataclass(frozen=True)
class SearchPlan:
    config: Config  # the starting settings
    space: Space
    request: LabelRequest
    trains: bool  # whether a network is scored, rather than labels
    scenes: list[str]  # to score on, in the order that the stages take them
    truth_root: str | None
    truth: dict[str, TruthSource]  # of those scenes; empty for held-out clicks

    def only_predicts(self) -> bool:
        """Whether one network serves all the trials."""
        return all(key.startswith("prediction.") for key in self.space)

    def label_for_training(self, out: str, config: Config, observer: Observer = SILENT) -> Summary:
        """The class model learns nothing from the scenes that the network is scored on."""
        request = replace(self.request, out=out, held_out=frozenset(self.scenes))
        return label(request, config, observer, scores=False)

    def identity(self) -> dict[str, Any]:
        """What must stay the same for earlier trials to compare with new ones."""
        config = self.config
        start = part_of(config, LearningSettings if self.trains else Settings)
        ranges = {key: d if isinstance(d, list) else asdict(d) for key, d in self.space.items()}
        shaping = ("min_purity", "stages", *(() if self.trains or self.truth else ("draws",)))
        return {
            "score": "truth" if self.truth else "held-out clicks",
            "search.target": "network" if self.trains else "labels",
            "search.space": list(ranges),
            **{f"search.space.{key}": bounds for key, bounds in ranges.items()},
            **{f"search.{name}": getattr(config.search, name) for name in shaping},
            **dict(flatten(asdict(start))),
        }


def plan_search(
    config: Config, request: LabelRequest, validation: str | None, truth: str | None
) -> SearchPlan:
    """`validation` is a file that lists the scenes to score on."""
    space, target = read_space(config.search.space), config.search.target
    check_usable(config, space)
    of_networks = sorted(space.keys() - LABELLING_KEYS)
    if of_networks and target == "labels":
        raise UsageError(f"search.space: {of_networks[0]} cannot change search.target=labels")
    trains = bool(of_networks) or target == "network"
    if not trains and parse_budget(request.clicks) == Budget("all"):
        raise UsageError("data.clicks=all labels every point, which leaves nothing to search")

    listed = validation or request.scenes
    scans = choose_scans(request.scans, listed, config.scans, reader_for(config))[0]
    found = find_truth(absolute(truth), config.scans) if truth else {}
    if truth and not request.classes and not classes_of(found.values()):
        raise UsageError("--truth needs data.classes, to name the indices in the ground truth")
    names = [name for name in scans if name in found or not truth]
    if not names:
        raise UsageError(
            f"{truth}: no ground truth for any scene of {listed or request.scans}; "
            "search.validation_scenes can list others"
        )
    most = config.search.scenes
    if trains and not validation:
        if len(scans) < 2:
            raise UsageError("a network needs one scene to learn from and another to be scored on")
        most = min(most, max(round(_HELD_OUT_SHARE * len(scans)), 1))
    scenes = [names[n] for n in np.random.default_rng(config.seed).permutation(len(names))[:most]]
    annotated = {name: found[name] for name in scenes if truth}
    # Trials run in another working directory.
    named = {key: path for key, path in vars(request).items() if isinstance(path, str)}
    paths: dict[str, Any] = {key: absolute(path) for key, path in named.items()}
    if parse_budget(request.clicks):
        del paths["clicks"]
    plan = SearchPlan(config, space, replace(request, **paths), trains, scenes, truth, annotated)
    _refuse_idle_settings(plan, scans)
    return plan


def _refuse_idle_settings(plan: SearchPlan, scans: Mapping[str, Scan]) -> None:
    """Searching a setting that cannot move the score would give it a value by chance."""
    config, space = plan.config, plan.space

    def taken(key: str) -> Any:
        return space.get(key) or [values_of(config, [key])[key]]

    frameless = not any(scan.frame_files for scan in scans.values())
    for prefix, is_idle, why in (
        ("views.", frameless, "no scene has frames"),
        ("clicks.", not (plan.trains or plan.truth), "the clicks are held out"),
        ("fill.likeness", True not in taken("fill.enabled"), "fill.enabled is false"),
        ("training.epochs", None not in taken("training.steps"), "training.steps is set"),
    ):
        if is_idle and (keys := [key for key in space if key.startswith(prefix)]):
            raise UsageError(f"search.space: {keys[0]} cannot change the score, since {why}")
