"""The method's settings, as plain dataclasses. `config/loading.py` validates them."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

Value = TypeVar("Value")


def setting(default: Value, description: str, **bounds: Any) -> Value:
    """A field with the description and bounds (`gt`, `ge`, `le`) that pydantic reads."""
    return field(default=default, metadata={"description": description, **bounds})


Units = Literal["m", "cm", "mm", "ft", "us-ft", "in"]
METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937, "in": 0.0254}
UpAxis = Literal["x", "y", "z", "-x", "-y", "-z"]


@dataclass(frozen=True)
class ScanSettings:
    """How files are read. They describe one collection, so a model does not carry them."""

    units: Units | None = setting(
        None,
        "Of clouds, poses and clicks: `m`, `cm`, `mm`, `ft`, `us-ft` or `in`; "
        "by default the file's, or else `m`",
    )
    up: UpAxis | None = setting(None, "Such as `y` or `-y`; by default the layout's, or else `z`")
    depth_scale: float | None = setting(
        None, "Depth values to a metre; by default the layout's", gt=0
    )
    invert_poses: bool = setting(False, "Whether poses are the inverse of what the layout says")
    flip_cameras: bool = setting(
        False, "Whether a camera's y and z are the reverse of what the layout says, as in OpenGL"
    )
    max_poses: int = setting(
        450, "Most poses of a scene that are read, evenly spaced, to choose keyframes from", ge=1
    )
    label_field: str | None = setting(
        None, "Field of a cloud that holds ground truth; by default `label` or the like"
    )
    first_label: int | None = setting(
        None, "A field's value for the first class; by default 0, and 1 in LAS", ge=0, le=65535
    )

    def unusual(self) -> dict[str, Any]:
        """Those that are not the defaults."""
        values = ((entry, getattr(self, entry.name)) for entry in fields(self))
        return {entry.name: value for entry, value in values if value != entry.default}


@dataclass(frozen=True)
class CloudSettings:
    voxel: float = setting(
        0.03, "Cell size that clouds are thinned to, in metres", ge=0.005, le=0.2
    )
    neighbours: int = setting(16, "Neighbours of each thinned point", ge=8, le=48)
    patch_contrast: float = setting(0.08, "Contrast that keeps two patches apart", gt=0)
    surface_bend: float = setting(0.55, "Bend that keeps two surfaces apart", gt=0)
    largest_gap: float = setting(
        1.5, "Widest hole that labels cross within one plane, in metres", ge=0, le=3
    )


@dataclass(frozen=True)
class ViewSettings:
    use_edges: bool = setting(True, "Whether views add to the boundaries")
    max_keyframes: int = setting(150, "Most frames chosen by pose; clicked ones come on top", ge=1)
    keyframe_distance: float = setting(
        0.1, "Least change of viewpoint that makes a new keyframe, in metres", ge=0
    )
    max_depth: float = setting(5.0, "Depth beyond which pixels are ignored, in metres", gt=0)
    depth_jump: float = setting(0.04, "Least step in log depth that is an occlusion", gt=0)
    canny_low: float = setting(85.0, "Canny's lower threshold", ge=0)
    canny_high: float = setting(220.0, "Canny's upper threshold", ge=0)
    edge_tolerance: int = setting(
        3, "How far colour and depth edges may lie apart, in pixels at width 320", ge=0, le=20
    )
    crease_angle: float = setting(35.0, "Least bend that is a crease, in degrees", gt=0, le=90)
    normal_radius: float = setting(0.025, "Reach of a pixel's normal, in metres", gt=0, le=0.5)
    fusion_voxel: float = setting(
        0.025, "Cell size for fusing frames into a cloud, in metres", ge=0.005, le=0.2
    )


@dataclass(frozen=True)
class BoundarySettings:
    threshold: float = setting(0.1, "Crossing cost from which a border stops rays", gt=0)
    crease_angle: float = setting(
        35.0, "Bend from which a border stops rays, in degrees", gt=0, le=90
    )
    band: float = setting(0.1, "Radius of the boundary region, in metres", gt=0, le=1)


@dataclass(frozen=True)
class RaySettings:
    count: int = setting(32, "Rays from each seed", ge=0, le=1024)
    pool: int = setting(160, "Boundary points that a seed's rays are chosen from", ge=1, le=8192)
    sampling: Literal["farthest", "random"] = setting("farthest", "How rays are chosen")
    reach: float = setting(2.0, "Longest ray, in metres", gt=0, le=10)
    density_radius: float = setting(2.0, "Radius of the density check, in point spacings", gt=0)
    density_count: int = setting(5, "Points that the density check needs", ge=1)
    harvest_radius: float = setting(1.5, "Radius of a ray's cylinder, in point spacings", gt=0)
    stop_short: float = setting(0.05, "Where a ray ends before the boundary, in metres", ge=0)


@dataclass(frozen=True)
class FillSettings:
    enabled: bool = setting(True, "Whether labels fill surfaces beyond the rays")
    reach: float = setting(
        1.45, "Scale of path costs; more lets labels travel farther", gt=0, le=10
    )
    likeness: float = setting(1.0, "Weight of a patch's likeness to its class", ge=0, le=5)


@dataclass(frozen=True)
class RoundSettings:
    maximum: int = setting(3, "Most rounds for a scene", ge=1, le=100)
    min_gain: float = setting(0.001, "Growth of the arrival rate that earns another round", ge=0)
    boundary_threshold: float = setting(
        0.42, "Least confidence of a label in the boundary region", ge=0, le=1
    )
    core_threshold: float = setting(0.46, "Least confidence of a label in the core", ge=0, le=1)
    seed_threshold: float = setting(0.95, "Confidence that a new seed needs", ge=0, le=1)
    seed_spacing: float = setting(0.5, "Least distance between new seeds, in metres", ge=0.05)

    def __post_init__(self) -> None:
        if self.boundary_threshold > self.core_threshold:
            raise ValueError("boundary_threshold must not exceed core_threshold")


@dataclass(frozen=True)
class ClickSettings:
    snap_distance: float = setting(
        0.1, "How far a click may lie from the nearest point, in metres", gt=0, le=1
    )


@dataclass(frozen=True)
class Settings:
    """Everything that shapes a scene's labels."""

    seed: int = setting(0, "Seeds the rays and the clicks that a budget draws", ge=0, le=2**31)
    clicks: ClickSettings = ClickSettings()
    cloud: CloudSettings = CloudSettings()
    views: ViewSettings = ViewSettings()
    boundaries: BoundarySettings = BoundarySettings()
    rays: RaySettings = RaySettings()
    fill: FillSettings = FillSettings()
    rounds: RoundSettings = RoundSettings()
