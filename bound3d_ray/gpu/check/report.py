"""Timing on a device, and the lines that the check prints."""

import statistics
import time
from collections.abc import Callable

import torch


class Report:
    def __init__(self, device: str, repeats: int) -> None:
        self.device, self._repeats, self.failed = device, repeats, False

    def check(self, what: str, found: str, passed: bool) -> None:
        self.failed |= not passed
        print(f"{'ok    ' if passed else 'FAILED'} {what}: {found}", flush=True)

    def figure(self, what: str, found: str) -> None:
        print(f"       {what}: {found}", flush=True)

    def against_a_core(self, what: str, elapsed: float, core: float) -> None:
        self.figure(what, f"{elapsed:.1f} ms, {core / elapsed:.1f} times one core")

    def milliseconds(self, prepare: Callable[[], Callable[[], object]]) -> float:
        """The median time of the work that `prepare` returns. It must have run once before."""
        times = []
        for _ in range(self._repeats):
            work = prepare()
            start = self._clock()
            work()
            times.append(self._clock() - start)
        return 1000 * statistics.median(times)

    def _clock(self) -> float:
        if self.device != "cpu":
            torch.cuda.synchronize(self.device)
        return time.perf_counter()
