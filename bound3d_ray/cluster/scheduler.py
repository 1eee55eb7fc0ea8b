"""Feeds scenes through their tasks from the driver: flat, bounded, and with no barrier."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import ray
from ray.exceptions import RayError

from bound3d_ray.labelling.jobs import Failure

Outcome = TypeVar("Outcome")
Submit = Callable[[], Any]
# A flow yields the tasks that it wants next, and is sent their references once all have ended.
Flow = Generator[list[Submit], list[Any], Outcome]

RECOUNT_SECONDS = 5.0  # how often to look whether the cluster has grown or shrunk


@dataclass
class _Stage(Generic[Outcome]):
    flow: Flow[Outcome]
    unfinished: int
    results: list[Any] = field(default_factory=list)


def run_flows(flows: Iterable[Flow[Outcome]], capacity: Callable[[], int]) -> Iterator[Outcome]:
    """Yields outcomes as flows end. A new flow starts only when no started one has work waiting."""
    unstarted = iter(flows)
    waiting: deque[tuple[_Stage[Outcome], Submit]] = deque()
    in_flight: dict[Any, _Stage[Outcome]] = {}

    def advance(flow: Flow[Outcome], results: Any) -> Iterator[Outcome]:
        try:
            tasks = flow.send(results)
        except StopIteration as end:
            yield end.value
        else:
            stage = _Stage(flow, len(tasks))
            waiting.extend((stage, submit) for submit in tasks)

    while True:
        while len(in_flight) < capacity():
            if waiting:
                stage, submit = waiting.popleft()
                stage.results.append(submit())
                in_flight[stage.results[-1]] = stage
            elif flow := next(unstarted, None):
                yield from advance(flow, None)
            else:
                break
        if not in_flight:
            return
        for ended in ray.wait(list(in_flight), timeout=RECOUNT_SECONDS, fetch_local=False)[0]:
            stage = in_flight.pop(ended)
            stage.unfinished -= 1
            if not stage.unfinished:
                yield from advance(stage.flow, stage.results)


def result_of(references: list[Any]) -> Any:
    try:
        return ray.get(references[0])
    except RayError as error:
        reason = str(getattr(error, "cause", None) or error).strip().splitlines()[0]
        return Failure(f"its task did not finish: {reason}")


def one_task(scene: str, submit: Submit) -> Flow[tuple[str, Any]]:
    return scene, result_of((yield [submit]))
