"""BAGNet's boundary points: normals that disagree, or a lopsided neighbourhood."""

import math

import torch
from torch import Tensor

from bound3d_ray.method.backends.gpu import normals as gpu_normals
from bound3d_ray.method.geometry import normals as cpu_normals
from bound3d_ray.models.layers import gather
from bound3d_ray.models.point_sets import PointSet, on_its_device

PLANE_NEIGHBOURS = 16
CLOSE_NEIGHBOURS = 6  # whose normals a point's is compared with
BEND = 1 - math.cos(math.radians(20))  # the mean of 1 - |cos| to those, on a boundary
LEAN = 0.3  # of the neighbourhood's radius, between a boundary point and its centre


def boundary_strength(coord: Tensor, others: Tensor) -> Tensor:
    """The stronger cue over its threshold, so above 1 on a boundary. `others` is (N, K)."""
    others = others[:, :PLANE_NEIGHBOURS].int().contiguous()
    normal, centre = on_its_device(
        cpu_normals.find_normals, gpu_normals.find_normals, coord, others
    )
    close = gather(normal, others[:, :CLOSE_NEIGHBOURS])
    x, y, z = (close[..., axis] * normal[:, axis, None] for axis in range(3))
    bend = 1 - (x + y + z).abs().mean(1)
    # A point with too few neighbours in reach has no radius, and is as lopsided as can be.
    radius = (gather(coord, others[:, -1]) - coord).norm(dim=1)
    lean = ((centre - coord).norm(dim=1) / radius.clamp(min=1e-3)).clamp(max=1)
    return torch.maximum(bend / BEND, lean / LEAN)


def estimate_boundary(points: PointSet, others: Tensor, share: float) -> Tensor:
    """Marks the boundary points of each scene; where over `share` of it are, the strongest."""
    marks = []
    for strength in boundary_strength(points.coord, others).split(points.sizes):
        left_out = len(strength) - math.ceil(share * len(strength))
        least = strength.kthvalue(left_out).values.clamp(min=1) if left_out else 1
        marks.append(strength > least)
    return torch.cat(marks)
