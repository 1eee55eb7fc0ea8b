"""The files of `tune`. docs/tuning.md describes each."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from bound3d_ray.config.loading import Config, dump_config
from bound3d_ray.store import files
from bound3d_ray.store.resumable import ResumableStore
from bound3d_ray.tuning.trials import Score, Trial

_RESULTS = "best.yaml", "trials.csv", "trials.png", "trials"


class SearchStore(ResumableStore):
    job, inputs = "search", "on other scans, clicks or truth"
    command = "tune"
    _other_files = ("config.yaml", "work", *_RESULTS)

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self.scene_list = self.work("scenes.txt")

    def work(self, name: str) -> str:
        return f"{self.root}/work/{name}"

    def trial_work(self, number: int, name: str) -> str:
        return self.work(f"trials/{number:04}/{name}")

    def write(self, name: str, content: bytes) -> None:
        self.fence.write(f"{self.root}/{name}", content)

    def write_scene_list(self, scenes: list[str]) -> None:
        self.fence.write(self.scene_list, "".join(f"{name}\n" for name in scenes).encode())

    def has_trials(self) -> bool:
        return bool(files.list_files(f"{self.root}/trials"))

    def check_comparable(self, identity: Mapping[str, Any]) -> None:
        """Refuses to go on with trials that were scored in another way."""
        if (earlier := self.earlier_run()) and self.has_trials():
            self.check_same(earlier["search"], json.loads(json.dumps(identity)))

    def describe_search(self, config: Config, identity: Mapping[str, Any]) -> None:
        self.open_for_writing([], False, dump_config(config), search=identity)

    def discard(self) -> None:
        """Keeps the boundaries and the starting labels, which vouch for themselves."""
        self.take_over()
        self.remove_below("work/trials", *_RESULTS)

    def tidy(self, number: int) -> None:
        """Frees all that an ended trial wrote, but for its training curves."""
        self.remove_below(f"work/trials/{number:04}", keep="train/tensorboard/")

    def write_trial(self, trial: Trial) -> None:
        scores = [score._asdict() for score in trial.scores]
        self.write_json(f"trials/{trial.number:04}.json", asdict(trial) | {"scores": scores})

    def read_trials(self) -> list[Trial]:
        count = len(files.list_files(f"{self.root}/trials"))
        return files.concurrently(self._trial, range(count), self.root)

    def _trial(self, number: int) -> Trial:
        path = f"{self.root}/trials/{number:04}.json"
        try:
            stored = json.loads(files.read_bytes(path))
            return Trial(**stored | {"scores": [Score(**score) for score in stored["scores"]]})
        except (ValueError, KeyError, TypeError):
            self.refuse(f"a search whose {path} is missing or damaged")
