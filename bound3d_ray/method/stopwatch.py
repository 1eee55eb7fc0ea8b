"""The seconds that a scene spends in each stage."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain


class Stopwatch:
    def __init__(self, *earlier: Mapping[str, float]) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        for stage, seconds in chain.from_iterable(part.items() for part in earlier):
            self.seconds[stage] += seconds

    @contextmanager
    def __call__(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start
