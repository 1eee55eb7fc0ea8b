"""A store whose job goes on where it stopped, unless it has been asked for something else."""

from collections.abc import Mapping
from typing import Any, NoReturn

from bound3d_ray.errors import UsageError
from bound3d_ray.store import files
from bound3d_ray.store.label_store import LabelStore


class ResumableStore(LabelStore):
    job, place = "run", "--out"
    inputs = "on other labels or scenes"  # how to name a change of the fingerprint `inputs`

    def refuse(self, holding: str) -> NoReturn:
        raise UsageError(
            f"{self.root}: holds {holding}; "
            f"choose a new {self.place}, or discard that {self.job} with --restart"
        )

    def check_same(self, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
        """What only one of the two names is no difference."""
        changed = [key for key in now if before.get(key, now[key]) != now[key]]
        if named := [f"{key}={before[key]} (not {now[key]})" for key in changed if key != "inputs"]:
            self.refuse(f"a {self.job} with {', '.join(named)}")
        if changed:
            self.refuse(f"a {self.job} {self.inputs}")

    def remove_below(self, *names: str, keep: str | tuple[()] = ()) -> None:
        for name in names:
            found = files.list_files(f"{self.root}/{name}")
            paths = [entry.path for below, entry in found.items() if not below.startswith(keep)]
            files.concurrently(self.fence.remove, paths, self.root)
