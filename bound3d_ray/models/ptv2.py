"""Point Transformer v2 (Wu et al.): grouped vector attention, a position bias, grid pooling."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from bound3d_ray.models.backbones import Backbone, Classifier, Points
from bound3d_ray.models.grouped_sum import GROUP_WIDTH, grouped_sum
from bound3d_ray.models.layers import Norm, closing, dense, for_summing, gather
from bound3d_ray.models.point_sets import Around, GridPool, Unpool, in_cell_order
from bound3d_ray.models.settings import ModelSettings


class Stage(NamedTuple):
    pooling: float  # its cell over the stage's before
    width: int
    neighbours: int
    position_width: int  # of the position encoding's hidden layer
    down: int  # blocks in the encoder
    up: int  # and in the decoder


class GroupedVectorAttention(nn.Module):
    """With b = position(p_j - p_i): the sum over j of softmax(weigh(k_j - q_i + b)) * (v_j + b).

    The last layer of `position` and the first of `weigh` are linear, so they are applied to
    points and to sums. No tensor then has all channels for each neighbour.
    """

    def __init__(self, width: int, position_width: int) -> None:
        super().__init__()
        groups = width // GROUP_WIDTH
        self.query, self.key = dense(width, width), dense(width, width)
        self.value = nn.Linear(width, width, bias=False)
        # The biases that are left out would cancel in a batch norm or in the softmax.
        self.position_in = dense(3, position_width)
        self.position_out = nn.Linear(position_width, width, bias=False)
        self.weigh_in, self.weigh_norm = nn.Linear(width, groups, bias=False), Norm(groups)
        self.weigh_out = nn.Linear(groups, groups, bias=False)

    def forward(self, feat: Tensor, around: Around) -> Tensor:
        # Groups come first in these tensors, since a CPU is slow on a short last axis.
        reduce, encode = self.weigh_in.weight, self.position_out.weight
        shape = len(reduce), *around.rows.shape
        position = self.position_in(around.offset.flatten(0, 1))
        key = for_summing(reduce @ self.key(feat).T)
        key = key.gather(1, around.rows.view(1, -1).expand(shape[0], -1))
        relation = torch.addmm(key, reduce @ encode, position.T).view(shape)
        relation = relation - (reduce @ self.query(feat).T)[..., None]
        score = self.weigh_out.weight @ self.weigh_norm(relation.view(1, shape[0], -1))[0].relu()
        weight = (score.view(shape) + torch.where(around.absent(), -torch.inf, 0)).softmax(2)

        values = self.value(feat).unflatten(1, (-1, GROUP_WIDTH))
        mean_position = weight.transpose(0, 1) @ position.unflatten(0, shape[1:])
        bias = torch.einsum("ngp,gcp->ngc", mean_position, encode.unflatten(0, (-1, GROUP_WIDTH)))
        return (grouped_sum(values, weight, around.rows) + bias).flatten(1)


class Block(nn.Module):
    def __init__(self, stage: Stage, drop_path: float) -> None:
        super().__init__()
        width, self._drop_path = stage.width, drop_path
        self.before = dense(width, width)
        self.attention = GroupedVectorAttention(width, stage.position_width)
        self.after = closing(width)

    def forward(self, feat: Tensor, around: Around) -> Tensor:
        change = self.after(self.attention(self.before(feat), around))
        if self.training and self._drop_path:
            change = change * nn.functional.dropout(torch.ones_like(feat[:, :1]), self._drop_path)
        return (feat + change).relu_()


class PointTransformer(Backbone):
    def __init__(
        self,
        stages: tuple[Stage, ...],
        drop_path: float,
        settings: ModelSettings,
        inputs: int,
        classes: int,
    ) -> None:
        super().__init__()
        self._stages, first = stages, stages[0].width
        self.embed = dense(inputs, first)
        pairs = list(zip(stages, stages[1:], strict=False))
        self.pools = nn.ModuleList(GridPool(a.width, b.width) for a, b in pairs)
        self.unpools = nn.ModuleList(Unpool(b.width, a.width, a.width) for a, b in pairs)
        self.encoder = _blocks(stages, [stage.down for stage in stages], drop_path)
        self.decoder = _blocks(stages, [stage.up for stage in stages], drop_path)
        self.head, self.final = dense(first, first), Classifier(first, classes)

    def features(self, points: Points) -> Tensor:
        level, order, rank = in_cell_order(points)
        feat, skipped = self.embed(gather(points.feat, order)), []
        around = level.around(self._stages[0].neighbours)
        feat = self.encoder[0](feat, around)
        for stage, pool, blocks in zip(self._stages[1:], self.pools, self.encoder[1:], strict=True):
            level, parent = level.pooled(stage.pooling)
            skipped.append((feat, parent, around))
            around = level.around(stage.neighbours)
            feat = blocks(pool(feat, parent, len(level.coord)), around)
        for number in reversed(range(len(skipped))):
            fine, parent, around = skipped.pop()
            feat = self.decoder[number](self.unpools[number](feat, fine, parent), around)
        return gather(self.head(feat), rank)


class _Chain(nn.ModuleList):
    def forward(self, feat: Tensor, around: Around) -> Tensor:
        for block in self:
            feat = block(feat, around)
        return feat


def _blocks(stages: tuple[Stage, ...], depths: list[int], drop_path: float) -> nn.ModuleList:
    """A chain for each stage. The rate of dropped paths grows from 0 at the first block."""
    rates = (drop_path * n / max(sum(depths) - 1, 1) for n in range(sum(depths)))
    return nn.ModuleList(
        _Chain(Block(stage, next(rates)) for _ in range(depth))
        for stage, depth in zip(stages, depths, strict=True)
    )


_PUBLISHED = (
    Stage(1, 48, 16, 48, down=2, up=1),
    Stage(2.5, 96, 16, 96, down=2, up=1),
    Stage(2, 192, 16, 192, down=6, up=1),
    Stage(2, 384, 16, 384, down=2, up=0),
)
_SMALL = (
    Stage(1, 24, 8, 8, down=1, up=0),
    Stage(2.5, 48, 12, 16, down=1, up=1),
    Stage(2, 64, 16, 16, down=1, up=1),
    Stage(2, 96, 16, 16, down=2, up=0),
)
published = partial(PointTransformer, _PUBLISHED, 0.3)
small = partial(PointTransformer, _SMALL, 0.0)
