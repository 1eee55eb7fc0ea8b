"""A network's class probabilities for a whole scene."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from bound3d_ray.arrays import Bools, Floats, Ints
from bound3d_ray.config.training import PredictionSettings
from bound3d_ray.method.boundaries.find import Boundaries
from bound3d_ray.method.geometry.groups import group_means
from bound3d_ray.training.inputs import Surface, turned, voxelise
from bound3d_ray.training.network import Network
from bound3d_ray.training.tiles import cut_tiles

_GOLDEN = 0.618034  # of a turn or a cell between passes, so that no two share a grid


def probabilities(
    network: Network,
    surface: Surface,
    boundaries: Boundaries,
    settings: PredictionSettings,
    in_core: Bools | None = None,
) -> Iterator[tuple[Ints, Floats]]:
    """Rows and their probabilities, tile by tile. `in_core` lets the auxiliary head vote there."""
    for rows, is_inner in cut_tiles(surface.coord, settings.tile_points, settings.overlap):
        tile, core = surface.take(rows), None if in_core is None else in_core[rows]
        votes = sum(_one_pass(network, tile, n, core) for n in range(settings.passes))
        probability = np.divide(votes, settings.passes)
        patch = boundaries.patch_of[rows]
        change = settings.patch_vote * (_mean_by(patch, probability) - probability)
        if settings.surface_vote:
            of_surface = _mean_by(boundaries.surface_of[patch], probability)
            change += settings.surface_vote * (of_surface - probability)
        yield rows[is_inner], (probability + change)[is_inner].clip(0, 1)


def _mean_by(group: Ints, values: Floats) -> Floats:
    """For each row, the mean of its group's rows."""
    groups, member = np.unique(group, return_inverse=True)
    weight = np.ones(len(group), np.float32)
    return group_means(values, weight, member.astype(np.int32), len(groups))[0][member]


@torch.no_grad()
def _one_pass(network: Network, surface: Surface, number: int, in_core: Bools | None) -> Floats:
    size, phase = network.settings.voxel, number * _GOLDEN % 1
    turn = Rotation.from_rotvec([0, 0, 2 * np.pi * phase]).as_matrix() * [(-1) ** number, 1, 1]
    main, auxiliary = network(voxelise(turned(surface, turn, np.full(3, size * phase)), size))
    probability = main.softmax(1).cpu().numpy()
    if in_core is not None and auxiliary is not None:
        probability[in_core] += auxiliary.softmax(1).cpu().numpy()[in_core]
        probability[in_core] /= 2
    return probability
