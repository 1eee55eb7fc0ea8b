"""The files of `tune`. docs/tuning.md describes each."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from bound3d_ray.config.loading import Config, dump_config
from bound3d_ray.errors import UsageError
from bound3d_ray.store import files
from bound3d_ray.store.label_store import LabelStore
from bound3d_ray.tuning.trials import Score, Trial

_RESULTS = "best.yaml", "trials.csv", "trials.png", "trials"
_NEW_SEARCH = "choose a new --out, or discard that search with --restart"


class SearchStore(LabelStore):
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

    def check_same(self, identity: Mapping[str, Any]) -> None:
        """Refuses to go on with trials that were scored in another way."""
        earlier, now = self.earlier_run(), json.loads(json.dumps(identity))
        if not earlier or not self.has_trials():
            return
        before = earlier["search"]
        if changed := [key for key in now if before.get(key, now[key]) != now[key]]:
            named = ", ".join(
                "other scans, clicks or truth"
                if key == "inputs"
                else f"{key}={before[key]} (not {now[key]})"
                for key in changed
            )
            raise UsageError(f"{self.root}: holds a search with {named}; {_NEW_SEARCH}")

    def describe_search(self, config: Config, identity: Mapping[str, Any]) -> None:
        self.open_for_writing([], False, dump_config(config), search=identity)

    def discard(self) -> None:
        """Keeps the boundaries and the starting labels, which vouch for themselves."""
        self.take_over()
        for name in ("work/trials", *_RESULTS):
            self._remove(f"{self.root}/{name}")

    def tidy(self, number: int) -> None:
        """Frees all that an ended trial wrote, but for its training curves."""
        self._remove(self.work(f"trials/{number:04}"), keep="train/tensorboard/")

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
            return Trial(**stored | {"scores": [Score(**own) for own in stored["scores"]]})
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"{path}: missing, or not a trial's record; {_NEW_SEARCH}") from error

    def _remove(self, folder: str, keep: str | tuple[()] = ()) -> None:
        found = files.list_files(folder)
        paths = [entry.path for name, entry in found.items() if not name.startswith(keep)]
        files.concurrently(self.fence.remove, paths, self.root)
