"""BAGNet: graph attention on boundary points only. docs/backbones.md explains each reading."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from bound3d_ray.models.backbones import Backbone, Classifier, Points
from bound3d_ray.models.boundary_points import estimate_boundary
from bound3d_ray.models.layers import Norm, dense, gather, perceptron
from bound3d_ray.models.point_sets import PointSet, in_cell_order
from bound3d_ray.models.set_abstraction import SetAbstraction
from bound3d_ray.models.settings import ModelSettings

LEAST_GAP = 0.05  # cells; the floor under the logarithm, since scans repeat coordinates
_VALUES_AT_ONCE = {"cpu": 1 << 18, "cuda": 1 << 26}  # a cache's worth, or a busy GPU's
_VALUES_KEPT = 1 << 26  # in a layer, for the gradient; more are computed again instead


class Shape(NamedTuple):
    neighbours: int
    local: tuple[int, int]  # widths of the graph layer's MLPs, and of the pointwise one
    context: tuple[int, ...]  # of PointNet++ on the points and on each coarser grid
    context_neighbours: int
    pooling: tuple[int, ...]
    pooling_neighbours: int
    head: tuple[int, int]


class Vertices(NamedTuple):
    coord: Tensor  # (N, 3) in cells
    place: Tensor  # (N, 3) in the scene, which is centred and of unit spread
    feat: Tensor


class GraphAttention(nn.Module):
    """The BAGLayer, equations 1 to 5."""

    def __init__(self, inputs: int, widths: tuple[int, int]) -> None:
        super().__init__()
        self.centre, self.neighbour = (perceptron(3 + inputs, *widths) for _ in range(2))
        self.edge = perceptron(3, *widths)
        self.score = nn.Linear(widths[-1], 1, bias=False)

    def forward(self, vertices: Vertices, rows: Tensor) -> Tensor:
        """`rows` is (B, 1 + K): boundary points, each with its neighbours."""
        width, attend = self.score.in_features, partial(self._attend, vertices)
        if torch.is_grad_enabled() and rows.numel() * width > _VALUES_KEPT:
            attend = partial(checkpoint, attend, use_reentrant=False)
        return torch.cat([attend(part) for part in _in_parts(rows, width)])

    def _attend(self, vertices: Vertices, rows: Tensor) -> Tensor:
        vertex, others, count = rows[:, 0], rows[:, 1:], rows.shape[1] - 1
        gap = gather(vertices.coord, others) - gather(vertices.coord, vertex)[:, None]
        weight = gap.abs().clamp(min=LEAST_GAP).log()
        # Dividing by K only rescales the first layer's weights, to inputs of about unit size.
        centre = (gather(vertices.place, vertex) + weight.sum(1)) / count
        centre = self.centre(torch.cat([centre, gather(vertices.feat, vertex)], 1))
        fused = torch.cat(
            [gather(vertices.place, others) + weight, gather(vertices.feat, others)], 2
        )
        neighbour = self.neighbour(fused.flatten(0, 1)).unflatten(0, others.shape)
        edge = self.edge(weight.flatten(0, 1)).unflatten(0, others.shape)
        mixed = nn.functional.leaky_relu_((neighbour - edge).add_(centre[:, None]), 0.2)
        attention = self.score(mixed).transpose(1, 2).softmax(2)
        return (attention @ neighbour)[:, 0]


class AttentionPooling(nn.Module):
    """A scene's global feature: the largest response of an MLP to any point's any neighbour."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.encode, self.width = perceptron(6, *widths), widths[-1]

    def forward(self, vertices: Vertices, rows: Tensor) -> Tensor:
        """`rows` is (N, K): the neighbours of one scene's points, each point first."""
        if torch.is_grad_enabled() and len(rows) > self.width:
            # Only the points that give a maximum have a gradient, so only they need a graph.
            with torch.no_grad():
                parts = _in_parts(rows, self.width)
                best = [self._respond(vertices, part).amax(1).max(0) for part in parts]
                part = torch.stack([maximum.values for maximum in best]).argmax(0, keepdim=True)
                place = torch.stack([maximum.indices for maximum in best]).gather(0, part)
            rows = rows[(part * len(parts[0]) + place).unique()]
        largest = [
            self._respond(vertices, part).amax((0, 1)) for part in _in_parts(rows, self.width)
        ]
        return torch.stack(largest).amax(0)

    def _respond(self, vertices: Vertices, rows: Tensor) -> Tensor:
        coord = gather(vertices.coord, rows)
        seen = torch.cat([gather(vertices.place, rows), coord - coord[:, :1]], 2)
        return self.encode(seen.flatten(0, 1)).unflatten(0, rows.shape)


class BagNet(Backbone):
    def __init__(self, shape: Shape, settings: ModelSettings, inputs: int, classes: int) -> None:
        super().__init__()
        self._shape, self._settings = shape, settings
        local, (hidden, last) = shape.local[-1], shape.head
        self.context = SetAbstraction(inputs, shape.context, shape.context_neighbours)
        # Workers wait for the gradient of every parameter, so a part that never runs is not built.
        self.graph = self.pointwise = self.pooling = None
        if settings.graph_points != "none":
            self.graph = GraphAttention(inputs, shape.local)
            self.from_graph = nn.Linear(local, hidden, bias=False)
        if settings.graph_points != "all":
            self.pointwise = perceptron(inputs, *shape.local)
            self.from_pointwise = nn.Linear(local, hidden, bias=False)
        if settings.attention_pooling:
            self.pooling = AttentionPooling(shape.pooling)
            self.from_global = nn.Linear(shape.pooling[-1], hidden, bias=False)
        self.from_context = nn.Linear(shape.context[0], hidden, bias=False)
        self.head = nn.Sequential(Norm(hidden), nn.ReLU(True), *dense(hidden, last))
        self.final = Classifier(last, classes)

    def features(self, points: Points) -> Tensor:
        level, order, rank = in_cell_order(points)
        place = torch.cat(
            [_standardised(scene_coord) for scene_coord in level.coord.split(level.sizes)]
        )
        vertices = Vertices(level.coord, place, gather(points.feat, order))
        rows = level.nearest(1 + self._shape.neighbours)
        local = self._local(vertices, rows, self._on_boundary(points, order, level, rows))
        # A sum of linear maps is one map of the concatenation, which then need not be built.
        mixed = local + self.from_context(self.context(vertices.feat, level))
        if self.pooling:
            scenes = rows[:, : self._shape.pooling_neighbours].split(level.sizes)
            whole = self.from_global(
                torch.stack([self.pooling(vertices, scene) for scene in scenes])
            )
            mixed = mixed + gather(whole, level.scene.unique_consecutive(return_inverse=True)[1])
        return gather(self.head(mixed), rank)

    def _on_boundary(self, points: Points, order: Tensor, level: PointSet, rows: Tensor) -> Tensor:
        source = self._settings.graph_points
        if source == "estimated":
            return estimate_boundary(level, rows[:, 1:], self._settings.graph_share)
        if source != "found":
            return torch.full_like(order, source == "all", dtype=torch.bool)
        if points.on_boundary is None:
            raise ValueError("model.graph_points=found needs the boundaries that `label` finds")
        return points.on_boundary[order]

    def _local(self, vertices: Vertices, rows: Tensor, on_boundary: Tensor) -> Tensor:
        """A branch with no point still runs, so that its parameters have a gradient."""
        boundary, others = on_boundary.nonzero()[:, 0], (~on_boundary).nonzero()[:, 0]
        parts = [self.from_graph(self.graph(vertices, rows[boundary]))] if self.graph else []
        if self.pointwise:
            parts.append(self.from_pointwise(self.pointwise(gather(vertices.feat, others))))
        boundaries_before = on_boundary.cumsum(0)
        among_others = rows[:, 0] - boundaries_before + len(boundary)
        return gather(
            torch.cat(parts), torch.where(on_boundary, boundaries_before - 1, among_others)
        )


def _standardised(coord: Tensor) -> Tensor:
    centred = coord - coord.mean(0)
    return centred / centred.square().mean().sqrt().clamp(min=1)


def _in_parts(rows: Tensor, width: int) -> tuple[Tensor, ...]:
    """Few enough points at a time that `width` values for each neighbour stay bounded."""
    return rows.split(max(_VALUES_AT_ONCE[rows.device.type] // (rows.shape[1] * width), 64))


published = partial(
    BagNet, Shape(32, (128, 256), (64, 128, 256, 512), 32, (16, 64, 128, 512), 32, (256, 128))
)
small = partial(BagNet, Shape(16, (48, 64), (24, 48, 64, 96), 12, (16, 32, 64), 4, (48, 32)))
