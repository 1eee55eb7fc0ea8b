"""Which network to build. It loads no PyTorch, since every command checks these settings."""

from dataclasses import dataclass
from typing import Literal

from bound3d_ray.settings import setting

# A backbone's name, and the file here and the function in it that build it.
BACKBONES = {
    "small": "minkunet:small",
    "minkunet14a": "minkunet:minkunet_14a",
    "minkunet18": "minkunet:minkunet_18",
    "minkunet34c": "minkunet:minkunet_34c",
    "ptv2": "ptv2:small",
    "ptv2-paper": "ptv2:published",
    "bagnet": "bagnet:small",
    "bagnet-paper": "bagnet:published",
}


@dataclass(frozen=True)
class ModelSettings:
    backbone: str = setting("small", "One of " + ", ".join(f"`{name}`" for name in BACKBONES))
    voxel: float = setting(0.08, "Cell size of the network's input, in metres", ge=0.005, le=0.5)
    colour: bool = setting(True, "Whether the network sees colour, where the scans have it")
    regions: bool = setting(
        True, "Whether it also sees the height, and the class model's features of each patch"
    )
    engine: Literal["native", "pytorch", "triton", "minkowski"] = setting(
        "native",
        "A MinkUNet's convolution: `pytorch`, `triton`, `minkowski`, or `native` for Triton on "
        "GPUs that run it",
    )
    precision: Literal["auto", "float32", "bfloat16"] = setting(
        "auto", "`float32`, `bfloat16`, or `auto` for bfloat16 on GPUs that have it"
    )
    graph_points: Literal["estimated", "found", "all", "none"] = setting(
        "estimated",
        "Where BAGNet's graph layer runs: boundaries `estimated` by BAGNet or `found` by "
        "`label`, `all` points, or `none`",
    )
    graph_share: float = setting(
        0.2, "Largest share of a scene that BAGNet estimates to be boundary", gt=0, le=1
    )
    attention_pooling: bool = setting(True, "Whether BAGNet has its global feature")

    def __post_init__(self) -> None:
        if self.backbone not in BACKBONES:
            raise ValueError(f"backbone {self.backbone!r} is none of {', '.join(BACKBONES)}")
        if self.engine == "minkowski" and self.precision == "bfloat16":
            raise ValueError("MinkowskiEngine has no bfloat16")
