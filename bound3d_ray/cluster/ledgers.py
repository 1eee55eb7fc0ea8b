"""As many ledgers as the cluster's size needs, in turn. A scene may ask any of them."""

from bound3d_ray.cluster.executor import Executor, Ledger
from bound3d_ray.settings import RoundSettings

_CPUS_PER_ACTOR = 128  # one answers about 1,600 times a second, and a CPU asks up to 8 times


class Ledgers:
    def __init__(self, executor: Executor, settings: RoundSettings) -> None:
        self._executor, self._settings = executor, settings
        self._all, self._turn = [executor.ledger(settings)], 0

    def next(self) -> Ledger:
        if self._executor.cpus > _CPUS_PER_ACTOR * len(self._all):
            self._all.append(self._executor.ledger(self._settings))
        self._turn += 1
        return self._all[self._turn % len(self._all)]

    def rates(self) -> dict[str, list[float]]:
        """A scene that was started twice may have left its first rounds with another actor."""
        reports = [report for ledger in self._all for report in ledger.rates().items()]
        return dict(sorted(reports, key=lambda report: len(report[1])))
