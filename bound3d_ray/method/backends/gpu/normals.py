"""The normals of geometry/normals.py, to the last bit."""

import torch
from torch import Tensor

from bound3d_ray.method.backends.gpu.vectors import dot
from bound3d_ray.method.geometry.normals import NEGLIGIBLE, NEWTON_STEPS


def find_normals(coord: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor]:
    normal, centre, residual = _fit_planes(coord, neighbours)
    best = torch.arange(len(coord), dtype=neighbours.dtype, device=coord.device)
    least = torch.full_like(residual, torch.inf)
    for other in (best, *neighbours.T):
        height = dot(coord - centre[other], normal[other])
        misfit = residual[other] + height * height
        best, least = torch.where(misfit < least, other, best), torch.minimum(misfit, least)
    return normal[best], centre


def _fit_planes(coord: Tensor, neighbours: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    mean = coord.new_zeros((len(coord), 3), dtype=torch.float64)
    square = coord.new_zeros((len(coord), 3, 3), dtype=torch.float64)
    for other in neighbours.T:
        reach = coord[other] - coord
        mean += reach
        square += reach[:, :, None] * reach[:, None]
    share = 1 / (neighbours.shape[1] + 1)
    mean *= share
    normal, residual = _least_axis(square * share - mean[:, :, None] * mean[:, None])
    return normal.float(), (coord + mean).float(), residual.float()


def _least_axis(covariance: Tensor) -> tuple[Tensor, Tensor]:
    xx, xy, xz, _, yy, yz, _, _, zz = covariance.flatten(1).T.contiguous()
    trace = xx + yy + zz
    minors = xx * yy + xx * zz + yy * zz - xy * xy - xz * xz - yz * yz
    determinant = xx * (yy * zz - yz * yz) - xy * (xy * zz - yz * xz) + xz * (xy * yz - yy * xz)
    root = torch.zeros_like(trace)
    for _ in range(NEWTON_STEPS):
        slope = minors - root * (2 * trace - 3 * root)
        step = (determinant - root * (minors - root * (trace - root))) / slope
        root = torch.where(slope > NEGLIGIBLE, root + step, root)
    xx, yy, zz = xx - root, yy - root, zz - root
    diagonal = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
    a, b, c = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - yz * xx
    adjugate = torch.stack([diagonal[0], a, b, a, diagonal[1], c, b, c, diagonal[2]], 1)
    rows = torch.arange(len(root), device=root.device)
    axis = adjugate.view(-1, 3, 3)[rows, torch.stack(diagonal, 1).argmax(1)]
    length = dot(axis, axis).sqrt()
    lone = length < NEGLIGIBLE
    normal = torch.where(lone[:, None], axis.new_tensor([0, 0, 1]), axis / length[:, None])
    return normal, root.clamp(min=0).masked_fill_(lone, 0)
