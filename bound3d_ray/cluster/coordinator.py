"""The actor that keeps the boundary arrival rates and grants rounds."""

from collections.abc import Sequence
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from bound3d_ray.propagation.ledger import ArrivalLedger
from bound3d_ray.settings import RoundSettings


def beside_the_driver() -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)


class Coordinator:
    """A handle on the actor, which tasks can take as an argument."""

    def __init__(self, settings: RoundSettings) -> None:
        # It holds no CPU, so that it runs beside any load.
        actor = ray.remote(ArrivalLedger).options(
            num_cpus=0, max_restarts=-1, max_task_retries=3, scheduling_strategy=beside_the_driver()
        )
        self._actor: Any = actor.remote(settings)

    def another_round(self, scene: str, rates: Sequence[float]) -> bool:
        # Waiting in `ray.get` would free the task's CPU, and Ray would start another worker on it.
        return bool(self._actor.report.remote(scene, rates).future().result())

    def rates(self) -> dict[str, list[float]]:
        return ray.get(self._actor.rates.remote())
