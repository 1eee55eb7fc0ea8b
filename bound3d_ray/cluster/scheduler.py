"""Feeds scenes through their tasks from the driver: flat, bounded, and with no barrier."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from bound3d_ray.errors import Failure

Outcome = TypeVar("Outcome")
Submit = Callable[[], Any]
# A flow yields the tasks that it wants next, and is sent their references once all have ended.
Flow = Generator[list[Submit], list[Any], Outcome]

_MOST_CRASHES = 3
_MOST_ATTEMPTS = 20


@dataclass(frozen=True)
class Lost(Failure):
    """A task ended without an answer."""

    with_its_node: bool  # which says nothing against the scene


@dataclass
class _Stage(Generic[Outcome]):
    flow: Flow[Outcome]
    unfinished: int
    results: list[Any] = field(default_factory=list)


def run_flows(
    flows: Iterable[Flow[Outcome]],
    capacity: Callable[[], int],
    wait: Callable[[list[Any]], Iterable[Any]],
) -> Iterator[Outcome]:
    """Yields outcomes as flows end. A new flow starts only when no started one has work waiting.

    `wait` is given the tasks in flight, and returns those that have ended.
    """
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
        for ended in wait(list(in_flight)):
            stage = in_flight.pop(ended)
            stage.unfinished -= 1
            if not stage.unfinished:
                yield from advance(stage.flow, stage.results)


def persist(flow_with: Callable[[int], Flow[Any]]) -> Flow[Any]:
    """Starts a scene's flow again when it loses a task. Its tasks must have `max_retries=0`.

    Ray's own retries count lost nodes against a scene, and never give up on one that runs out of
    memory. `flow_with` is given the factor on its memory, which grows with each crash.
    """
    crashes = 0
    for attempts in range(1, _MOST_ATTEMPTS + 1):
        outcome = yield from flow_with(4**crashes)
        if not isinstance(outcome, Lost):
            break
        crashes += not outcome.with_its_node
        outcome = Failure(f"{outcome.cause} (tried {attempts} times)")
        if crashes == _MOST_CRASHES:
            break
    return outcome
