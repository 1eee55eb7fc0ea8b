"""The settings of training and prediction, as plain dataclasses."""

from dataclasses import dataclass
from typing import Literal

from bound3d_ray.models.settings import ModelSettings
from bound3d_ray.settings import RoundSettings, Settings, setting


@dataclass(frozen=True)
class TrainingSettings:
    epochs: int = setting(150, "Crops drawn from each scene", ge=1)
    steps: int | None = setting(None, "Steps to take, in place of `epochs`", ge=1)
    batch: int = setting(1, "Crops for each worker in a step", ge=1, le=512)
    crop_points: int = setting(30_000, "Most thinned points in a crop", ge=500)
    optimizer: Literal["adamw", "sgd"] = setting("adamw", "`adamw`, or `sgd` with momentum 0.9")
    learning_rate: float = setting(0.006, "Rate at the end of the warm-up", gt=0)
    weight_decay: float = setting(0.05, "Weight decay", ge=0)
    averaging: float = setting(
        0.03, "Share of the run over which the weights are averaged", ge=0, le=1
    )


@dataclass(frozen=True)
class LossSettings:
    click: float = setting(0.3, "Weight of the clicks", ge=0)
    auxiliary: float = setting(1.0, "Weight of core labels, in the auxiliary head", ge=0)
    stop_gradient: bool = setting(True, "Whether the auxiliary head leaves the backbone alone")
    boundary: float = setting(1.0, "Weight of boundary labels, in the strong view", ge=0)
    distance_slope: float = setting(
        -0.5, "Change of a boundary label's weight across the region; 0 for none", gt=-1, le=10
    )
    core_leak: float = setting(0.3, "Weight of core labels, in the strong view", ge=0)
    consistency: float = setting(1.0, "Weight of the divergence between the views", ge=0)
    ramp: float = setting(0.2, "Share of the run over which consistency grows", ge=0, le=1)
    uniform: float = setting(0.0, "Weight of all labels alike, to compare with PADC", ge=0)
    class_balance: float = setting(0.5, "Power of a class's rarity that weighs it", ge=0, le=1)

    def __post_init__(self) -> None:
        if not (self.click or self.boundary or self.core_leak or self.uniform):
            raise ValueError("one of click, boundary, core_leak and uniform must be above 0")


@dataclass(frozen=True)
class AugmentSettings:
    scale: float = setting(0.1, "Largest change of size", ge=0, le=0.5)
    stretch: float = setting(0.1, "Largest change of each axis, in the strong view", ge=0, le=0.5)
    tilt: float = setting(2.0, "Largest tilt of the strong view, in degrees", ge=0, le=180)
    colour: float = setting(1.0, "Strength of the strong view's colour changes", ge=0, le=3)
    colour_drop: float = setting(0.1, "Share of strong views that lose their colour", ge=0, le=1)


@dataclass(frozen=True)
class RelabelSettings(RoundSettings):
    maximum: int = setting(5, "Most rounds in training; the stored labels are one", ge=1, le=100)
    boundary_threshold: float = setting(
        0.92, "Network's confidence that a label needs in the boundary region", ge=0, le=1
    )
    core_threshold: float = setting(
        0.95, "Network's confidence that a label needs in the core", ge=0, le=1
    )
    seed_threshold: float = setting(0.95, "Network's confidence that a new seed needs", ge=0, le=1)
    seed_spacing: float = setting(0.3, "Least distance between new seeds, in metres", ge=0.05)
    start: float = setting(0.3, "Share of the run before the network first relabels", gt=0, le=1)
    click_weight: float = setting(
        3.0, "Weight of the clicks' own claims beside the network; 0 for none", ge=0
    )
    passes: int = setting(2, "Turned copies that a round's confidence averages", ge=1, le=64)
    patch_vote: float = setting(0.7, "Share of that confidence that a patch gives", ge=0, le=1)


@dataclass(frozen=True)
class PredictionSettings:
    passes: int = setting(1, "Turned copies that a prediction averages", ge=1, le=64)
    patch_vote: float = setting(0.5, "Share of a point's vote that its patch casts", ge=0, le=1)
    surface_vote: float = setting(0.4, "Share that its smooth surface casts", ge=0, le=1)
    forest: float = setting(0.6, "Share of the result that the model's forests decide", ge=0, le=1)
    abstain: bool = setting(True, "Whether what the model takes for `none` gets no label")
    tile_points: int = setting(300_000, "Most thinned points in a tile, with its overlap", ge=1000)
    overlap: float = setting(1.0, "Context around a tile, in metres", ge=0, le=10)

    def __post_init__(self) -> None:
        if self.patch_vote + self.surface_vote > 1:
            raise ValueError("patch_vote and surface_vote must add up to at most 1")


@dataclass(frozen=True)
class LearningSettings(Settings):
    """Everything that shapes a model and its predictions."""

    model: ModelSettings = ModelSettings()
    training: TrainingSettings = TrainingSettings()
    loss: LossSettings = LossSettings()
    augment: AugmentSettings = AugmentSettings()
    relabel: RelabelSettings = RelabelSettings()
    prediction: PredictionSettings = PredictionSettings()
