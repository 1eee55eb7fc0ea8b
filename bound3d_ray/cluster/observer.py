"""Who hears how a job is getting on. This one is deaf; the command line has one that prints."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

Value = TypeVar("Value")


class Observer:
    def say(self, line: str) -> None:
        """Takes a line of news, such as a training's losses."""

    def failed(self, causes: Mapping[str, str]) -> None:
        """Takes scenes that a long job goes on without."""

    def follow(
        self, ended: Iterable[tuple[str, Value]], total: int, doing: str
    ) -> Iterator[tuple[str, Value]]:
        """Passes on each scene's name and outcome as it ends."""
        return iter(ended)


SILENT = Observer()
