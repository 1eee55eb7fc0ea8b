"""PointNet++ with grid sampling: each point's features from its surroundings at several scales."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from bound3d_ray.models.layers import closing, dense, gather
from bound3d_ray.models.point_sets import GridPool, PointSet, Unpool

_FIRST_POOLING, _POOLING = 3.0, 2.0


class Grouping(nn.Module):
    """The largest response to a neighbour's features and offset, then an MLP, as a residual."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_feat = nn.Linear(width, width, bias=False)
        self.of_offset = nn.Linear(3, width, bias=False)
        self.after = closing(width)

    def forward(self, feat: Tensor, coord: Tensor, rows: Tensor) -> Tensor:
        # The map is linear, so it can take each position once instead of each offset.
        with torch.autocast(coord.device.type, enabled=False):  # bfloat16 would blur them
            place = self.of_offset(coord)
        response = gather(self.of_feat(feat) + place, rows).amax(1) - place
        return (feat + self.after(response)).relu_()


class SetAbstraction(nn.Module):
    def __init__(self, inputs: int, widths: tuple[int, ...], neighbours: int) -> None:
        """`widths` are those on the points, which is also the result's, and on each grid."""
        super().__init__()
        self._neighbours, self.embed = neighbours, dense(inputs, widths[0])
        self.pools = nn.ModuleList(GridPool(a, b) for a, b in pairwise(widths))
        self.groupings = nn.ModuleList(map(Grouping, widths[1:]))
        self.unpools = nn.ModuleList(Unpool(b, a, a) for a, b in pairwise(widths))

    def forward(self, feat: Tensor, level: PointSet) -> Tensor:
        feat = self.embed(feat)
        skipped: list[tuple[Tensor, Tensor]] = []
        for pool, grouping in zip(self.pools, self.groupings, strict=True):
            level, parent = level.pooled(_POOLING if skipped else _FIRST_POOLING)
            skipped.append((feat, parent))
            feat = pool(feat, parent, len(level.coord))
            feat = grouping(feat, level.coord, level.nearest(self._neighbours))
        for unpool in reversed(self.unpools):
            feat = unpool(feat, *skipped.pop())
        return feat
