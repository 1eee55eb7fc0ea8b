"""Feeds scenes through their tasks from the driver: flat, bounded, and with no barrier."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import ray
from ray import exceptions

from bound3d_ray.errors import RunStoppedError
from bound3d_ray.pipelines.labelling.jobs import Failure

Outcome = TypeVar("Outcome")
Submit = Callable[[], Any]
# A flow yields the tasks that it wants next, and is sent their references once all have ended.
Flow = Generator[list[Submit], list[Any], Outcome]

RECOUNT_SECONDS = 5.0  # how often to look whether the cluster has grown or shrunk
_MOST_CRASHES = 3
_MOST_ATTEMPTS = 20
_NODE_ERRORS = exceptions.NodeDiedError, exceptions.LocalRayletDiedError, exceptions.ObjectLostError


@dataclass(frozen=True)
class Lost(Failure):
    """A task ended without an answer."""

    with_its_node: bool  # which says nothing against the scene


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
        for ended in _ended(list(in_flight)):
            stage = in_flight.pop(ended)
            stage.unfinished -= 1
            if not stage.unfinished:
                yield from advance(stage.flow, stage.results)


def _ended(tasks: list[Any]) -> list[Any]:
    """All that have ended, since a wait costs in proportion to the tasks in flight."""
    first, rest = ray.wait(tasks, timeout=RECOUNT_SECONDS, fetch_local=False)
    return first + ray.wait(rest, num_returns=len(rest), timeout=0, fetch_local=False)[0]


def result_of(references: list[Any]) -> Any:
    try:
        return ray.get(references[0])
    except exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, RunStoppedError):
            raise cause from None
        reason = str(cause).strip().partition("\n")[0]
        if isinstance(cause, exceptions.RuntimeEnvSetupError):
            raise RunStoppedError(f"a node cannot run tasks: {cause}") from None
        if isinstance(cause, exceptions.OutOfMemoryError):
            reason = "its worker ran out of memory"
        elif isinstance(cause, exceptions.WorkerCrashedError):
            reason = "its worker crashed, or was killed for want of memory"
        return Lost(f"its task did not finish: {reason}", isinstance(cause, _NODE_ERRORS))


def persist(flow_with: Callable[[int], Flow[tuple[str, Any]]]) -> Flow[tuple[str, Any]]:
    """Starts a scene's flow again when it loses a task. Its tasks must have `max_retries=0`.

    Ray's own retries count lost nodes against a scene, and never give up on one that runs out of
    memory. `flow_with` is given the factor on its memory, which grows with each crash.
    """
    crashes = 0
    for attempts in range(1, _MOST_ATTEMPTS + 1):
        scene, outcome = yield from flow_with(4**crashes)
        if not isinstance(outcome, Lost):
            break
        crashes += not outcome.with_its_node
        outcome = Failure(f"{outcome.cause} (tried {attempts} times)")
        if crashes == _MOST_CRASHES:
            break
    return scene, outcome
