"""What a pipeline may ask of the place where its steps run. choice.py picks the place."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from bound3d_ray.cluster.cards import OnCard
from bound3d_ray.cluster.observer import Observer
from bound3d_ray.cluster.scheduler import Flow, Outcome, Submit
from bound3d_ray.config.execution import WorkerSettings
from bound3d_ray.settings import RoundSettings
from bound3d_ray.store.fence import Fence

if TYPE_CHECKING:
    from bound3d_ray.cluster.gpu_pool import GpuPool
    from bound3d_ray.training.progress import Progress, Training


class Ledger(Protocol):
    """An `ArrivalLedger`, or a handle on the actor that is one."""

    def report(self, scene: str, rates: Sequence[float]) -> bool: ...

    def rates(self) -> dict[str, list[float]]: ...


class NetworkPlace(NamedTuple):
    threads: int | None = None  # None leaves them as they are
    on_card: OnCard | None = None


ON_CPU = NetworkPlace()


class Executor(ABC):
    observer: Observer

    @property
    @abstractmethod
    def cpus(self) -> int: ...

    @abstractmethod
    def threads_for(self, scenes: int) -> int:
        """For each of so many scenes, where there are CPUs to spare."""

    @abstractmethod
    def task(
        self, step: Callable[..., Any], memory: int, *arguments: Any, **share: float
    ) -> Submit:
        """For a flow to yield. An argument that refers to an ended task becomes its outcome."""

    @abstractmethod
    def outcome(self, reference: Any) -> Any:
        """What an ended task returned, or a Failure, which may be that the task was Lost."""

    @abstractmethod
    def shared(self, value: object) -> Any:
        """A reference to an argument of many tasks, so that it travels once."""

    @abstractmethod
    def run(
        self, flows: Iterable[Flow[Outcome]], scenes: int, fence: Fence | None
    ) -> Iterator[Outcome]:
        """The flows' outcomes, as they end."""

    @abstractmethod
    def ledger(self, settings: RoundSettings) -> Ledger: ...

    @abstractmethod
    def gpu_pool(
        self, settings: WorkerSettings, scenes: int
    ) -> AbstractContextManager["GpuPool | None"]:
        """Workers on GPUs for so many scenes, if any are to be used."""

    @abstractmethod
    def network_place(self, settings: WorkerSettings, scenes: int) -> NetworkPlace:
        """Where each of so many scenes runs a network, unless the `gpu_pool` has room."""

    @abstractmethod
    def training_place(self, settings: WorkerSettings) -> tuple[int, dict[str, float]]:
        """The number of training workers, and the resources of each."""

    @abstractmethod
    def fit(
        self,
        training: "Training",
        progress: "Progress",
        share: dict[str, float],
        callbacks: Sequence[Any],
    ) -> "Progress":
        """Runs the workers to the last step. The `callbacks` are Ray Train's."""
