"""Who gets another round."""

from collections.abc import Sequence

from bound3d_ray.settings import RoundSettings


class ArrivalLedger:
    """Every scene's boundary arrival rate, round by round."""

    def __init__(self, settings: RoundSettings) -> None:
        self._settings = settings
        self._rates: dict[str, list[float]] = {}

    def report(self, scene: str, rates: Sequence[float]) -> bool:
        """Whether a scene gets another round. It reports all its rates, so a retry is harmless."""
        self._rates[scene] = list(rates)
        gain = rates[-1] - (rates[-2] if len(rates) > 1 else 0.0)
        return len(rates) < self._settings.maximum and gain > self._settings.min_gain

    def rates(self) -> dict[str, list[float]]:
        return self._rates
