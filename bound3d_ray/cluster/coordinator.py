"""The actor that keeps the boundary arrival rates and grants rounds."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.settings import RoundSettings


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

    def __deepcopy__(self, _: object) -> "Coordinator":
        return self

    def report(self, scene: str, rates: Sequence[float]) -> bool:
        # Waiting in `ray.get` would free the task's CPU, and Ray would start another worker on it.
        return bool(_kept(self._actor).report.remote(scene, rates).future().result())

    def rates(self) -> dict[str, list[float]]:
        return ray.get(self._actor.rates.remote())
