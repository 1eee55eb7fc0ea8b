"""One step for each of many scenes, in few enough tasks for the driver to keep up."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from bound3d_ray.cluster.costs import SMALL_TASK_BYTES
from bound3d_ray.cluster.executor import Executor
from bound3d_ray.cluster.process import attempt
from bound3d_ray.cluster.scheduler import Flow, persist
from bound3d_ray.errors import Failure
from bound3d_ray.store.fence import Fence
from bound3d_ray.threads import using_threads

CPUS_PER_BUNDLED_SCENE = 64  # keeps the driver's tasks a second the same on any cluster
_LEAST_TASKS_PER_CPU = 8  # that remain, so that the CPUs end together
_LEAST_BUNDLE = 4  # a task costs Ray about a tenth of what a room takes

Ended = list[tuple[str, Any]]


class SceneCall(NamedTuple):
    name: str
    memory: int
    arguments: tuple[Any, ...]
    # In place of the step, for a scene that takes several tasks. See `persist`.
    flow: Callable[[int], Flow[Any]] | None = None
    # The outcome, if the scene's task had stored it before it was lost.
    salvage: Callable[[], Any] | None = None


def bundle_size(cpus: int, scenes_left: int, wanted: int = 1) -> int:
    most = scenes_left // (_LEAST_TASKS_PER_CPU * max(cpus, 1))
    return max(min(max(cpus // CPUS_PER_BUNDLED_SCENE, wanted), most), 1)


def for_each_scene(
    executor: Executor,
    doing: str,
    step: Callable[..., Any],
    calls: Iterable[SceneCall],
    count: int,
    fence: Fence | None = None,
) -> Iterator[tuple[str, Any]]:
    """Each scene's name and `step(*arguments)`, or a Failure, as they end."""
    shared, threads = executor.shared(step), executor.threads_for(count)

    def one_task(bundle: list[SceneCall], room: int) -> Flow[Any]:
        memory = room * max(call.memory for call in bundle)
        arguments = [call.arguments for call in bundle]
        [task] = yield [
            executor.task(run_scenes, memory, shared, arguments, threads, num_cpus=threads)
        ]
        outcomes = executor.outcome(task)
        return outcomes if isinstance(outcomes, Failure) or len(bundle) > 1 else outcomes[0]

    def alone(call: SceneCall) -> Flow[Ended]:
        return [(call.name, (yield from persist(call.flow or partial(one_task, [call]))))]

    def together(bundle: list[SceneCall]) -> Flow[Ended]:
        if len(bundle) == 1:
            return (yield from alone(*bundle))
        if not isinstance(outcomes := (yield from one_task(bundle, 1)), Failure):
            return [(call.name, outcome) for call, outcome in zip(bundle, outcomes, strict=True)]
        ended: Ended = []
        for call in bundle:  # one of them may be to blame
            stored = call.salvage and call.salvage()
            ended += [(call.name, stored)] if stored else (yield from alone(call))
        return ended

    def flows() -> Iterator[Flow[Ended]]:
        bundle: list[SceneCall] = []
        for started, call in enumerate(calls):
            wanted = _LEAST_BUNDLE if call.memory <= SMALL_TASK_BYTES else 1
            size = bundle_size(executor.cpus, count - started, wanted)
            if call.flow or size == 1:
                yield alone(call)
            else:
                bundle.append(call)
            if bundle and len(bundle) >= bundle_size(executor.cpus, count - started, _LEAST_BUNDLE):
                yield together(bundle)
                bundle = []
        yield from map(alone, bundle)

    ended = chain.from_iterable(executor.run(flows(), count, fence))
    return executor.observer.follow(ended, count, doing)


def run_scenes(step: Callable[..., Any], calls: list[tuple[Any, ...]], threads: int) -> list[Any]:
    with using_threads(threads):
        return [attempt(step, *arguments) for arguments in calls]
