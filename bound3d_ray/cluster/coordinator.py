"""The actor that keeps the boundary arrival rates and grants rounds."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.settings import RoundSettings

_CPUS_PER_ACTOR = 128  # one answers about 1,600 times a second, and a CPU asks up to 8 times


def beside_the_driver() -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)


@lru_cache(16)
def _kept(actor: Any) -> Any:
    """A worker that lets go of a handle has to look the actor up again for its next scene."""
    return actor


class Coordinator:
    """A handle on the actor, which tasks can take as an argument."""

    def __init__(self, settings: RoundSettings) -> None:
        # It holds no CPU, so that it runs beside any load.
        actor = ray.remote(ArrivalLedger).options(
            num_cpus=0,
            max_restarts=-1,
            max_task_retries=-1,
            scheduling_strategy=beside_the_driver(),
        )
        self._actor: Any = actor.remote(settings)

    def another_round(self, scene: str, rates: Sequence[float]) -> bool:
        # Waiting in `ray.get` would free the task's CPU, and Ray would start another worker on it.
        return bool(_kept(self._actor).report.remote(scene, rates).future().result())

    def rates(self) -> dict[str, list[float]]:
        return ray.get(self._actor.rates.remote())


class Coordinators:
    """As many as the cluster's size needs, in turn. A scene may ask any of them."""

    def __init__(self, settings: RoundSettings) -> None:
        self._settings, self._all, self._turn = settings, [Coordinator(settings)], 0

    def next(self, cpus: int) -> Coordinator:
        if cpus > _CPUS_PER_ACTOR * len(self._all):
            self._all.append(Coordinator(self._settings))
        self._turn += 1
        return self._all[self._turn % len(self._all)]

    def rates(self) -> dict[str, list[float]]:
        """A scene that was started twice may have left its first rounds with another actor."""
        reports = [report for own in self._all for report in own.rates().items()]
        return dict(sorted(reports, key=lambda report: len(report[1])))
