"""The settings of `parts`. The schedule's defaults are those of the BAGNet paper."""

from dataclasses import dataclass

from bound3d_ray.settings import setting


@dataclass(frozen=True)
class PartSettings:
    epochs: int = setting(300, "For `parts`: passes over the training shapes", ge=1)
    batch: int = setting(16, "Shapes in a step", ge=1, le=512)
    points: int = setting(2048, "Most points drawn from a shape in training", ge=32)
    voxel: float = setting(
        0.025, "Cell size of the network's input, in radii of the shape", ge=0.005, le=0.5
    )
    learning_rate: float = setting(0.001, "Adam's rate at the start", gt=0)
    halve_every: int = setting(40, "Epochs after which the rate halves", ge=1)
    least_rate: float = setting(0.00001, "Rate below which it does not fall", ge=0)
    stretch: float = setting(0.15, "Largest change of each axis in training", ge=0, le=0.5)

    def rate(self, epoch: int) -> float:
        return max(self.learning_rate * 0.5 ** (epoch // self.halve_every), self.least_rate)
