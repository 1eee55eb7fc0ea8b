"""One step for each of many scenes, in few enough tasks for the driver to keep up."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import ray

from bound3d_ray.cluster.resources import Cluster
from bound3d_ray.cluster.scheduler import Flow, Lost, persist, result_of
from bound3d_ray.cluster.tasks import attempt, writable
from bound3d_ray.store.fence import Fence

CPUS_PER_BUNDLED_SCENE = 64  # keeps the driver's tasks a second the same on any cluster
_LEAST_TASKS_PER_CPU = 8  # that remain, so that the CPUs end together


class SceneCall(NamedTuple):
    name: str
    memory: int
    arguments: tuple[Any, ...]


def bundle_size(cpus: int, scenes_left: int, wanted: int = 1) -> int:
    most = scenes_left // (_LEAST_TASKS_PER_CPU * max(cpus, 1))
    return max(min(max(cpus // CPUS_PER_BUNDLED_SCENE, wanted), most), 1)


def for_each_scene(
    cluster: Cluster,
    step: Callable[..., Any],
    calls: Iterable[SceneCall],
    count: int,
    fence: Fence | None = None,
    **share: float,
) -> Iterator[tuple[str, Any]]:
    """Each scene's name and `step(*arguments)`, or a Failure, as they end."""
    shared, unstarted = ray.put(step), iter(calls)

    def together(bundle: list[SceneCall], room: int) -> Flow[Any]:
        memory, arguments = max(own.memory for own in bundle), [own.arguments for own in bundle]
        return result_of((yield [cluster.task(_task, room * memory, shared, arguments, **share)]))

    def alone(call: SceneCall, room: int) -> Flow[tuple[str, Any]]:
        outcomes = yield from together([call], room)
        return call.name, outcomes if isinstance(outcomes, Lost) else outcomes[0]

    def flow(bundle: list[SceneCall]) -> Flow[list[tuple[str, Any]]]:
        if len(bundle) > 1 and not isinstance(outcomes := (yield from together(bundle, 1)), Lost):
            return [(call.name, own) for call, own in zip(bundle, outcomes, strict=True)]
        ended = []
        for call in bundle:  # if they were lost together, one of them may be to blame
            ended.append((yield from persist(partial(alone, call))))
        return ended

    def flows(left: int) -> Iterator[Flow[list[tuple[str, Any]]]]:
        while bundle := list(islice(unstarted, bundle_size(cluster.cpus, left))):
            left -= len(bundle)
            yield flow(bundle)

    for ended in cluster.run(flows(count), count, fence):
        yield from ended


# By default, Ray ends a worker after one task on a GPU.
@ray.remote(max_calls=0, max_retries=0)
def _task(step: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
    return [attempt(partial(step, *writable(arguments))) for arguments in calls]
