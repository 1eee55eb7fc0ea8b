"""Runs steps on threads of this process. The kernels release the interpreter's lock."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from threading import Lock
from typing import Any

from bound3d_ray.cluster.cards import Card, run_on
from bound3d_ray.cluster.executor import Executor, Ledger, NetworkPlace
from bound3d_ray.cluster.observer import Observer
from bound3d_ray.cluster.process import attempt
from bound3d_ray.cluster.scheduler import Flow, Outcome, Submit, run_flows
from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.method.propagation.ledger import ArrivalLedger
from bound3d_ray.settings import RoundSettings
from bound3d_ray.store.fence import Fence
from bound3d_ray.threads import MOST_THREADS
from bound3d_ray.training.progress import Progress, Training


class LocalExecutor(Executor):
    def __init__(self, cpus: int, threads: int, observer: Observer) -> None:
        self._cpus, self._threads, self.observer = cpus, threads, observer
        self._pool = ThreadPoolExecutor(threads)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    @property
    def cpus(self) -> int:
        return self._threads

    def threads_for(self, scenes: int) -> int:
        return min(self._cpus // max(min(scenes, self._threads), 1), MOST_THREADS)

    def task(
        self, step: Callable[..., Any], memory: int, *arguments: Any, **share: float
    ) -> Submit:
        values = (value.result() if isinstance(value, Future) else value for value in arguments)
        return partial(self._pool.submit, attempt, step, *values)

    def outcome(self, reference: Any) -> Any:
        return reference.result()

    def shared(self, value: object) -> Any:
        return value

    def run(
        self, flows: Iterable[Flow[Outcome]], scenes: int, fence: Fence | None
    ) -> Iterator[Outcome]:
        return run_flows(flows, lambda: self._threads, _ended)

    def ledger(self, settings: RoundSettings) -> Ledger:
        return ArrivalLedger(settings)

    def gpu_pool(self, settings: WorkerSettings, scenes: int) -> AbstractContextManager[None]:
        return nullcontext()

    def network_place(self, settings: WorkerSettings, scenes: int) -> NetworkPlace:
        card, turn = Card("cuda", settings.triton), Lock()

        def on_card(*arguments: Any) -> Any:
            with turn:
                return run_on(card, *arguments)

        has_card = self._device(settings) == "cuda"
        return NetworkPlace(self.threads_for(scenes), on_card if has_card else None)

    def training_place(self, settings: WorkerSettings) -> tuple[int, dict[str, float]]:
        cards = {"GPU": 1.0} if self._device(settings) == "cuda" else {}
        return 1, {"CPU": settings.cpus or self._cpus, **cards}

    def _device(self, settings: WorkerSettings) -> str:
        from bound3d_ray.training.network import local_device

        return local_device(settings, self.observer.say)

    def fit(
        self,
        training: Training,
        progress: Progress,
        share: dict[str, float],
        callbacks: Sequence[Any],
    ) -> Progress:
        from bound3d_ray.training.worker import train_here

        return train_here(training, progress, share, self.observer.say)


def _ended(tasks: list[Future[Any]]) -> set[Future[Any]]:
    return wait(tasks, return_when=FIRST_COMPLETED).done
