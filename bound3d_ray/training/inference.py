"""A model's class probabilities for a whole scene."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from bound3d_ray.arrays import Bools, Floats, Ints, kernel
from bound3d_ray.config.training import PredictionSettings
from bound3d_ray.method.collection.beliefs import Beliefs
from bound3d_ray.method.collection.features import PatchDescription
from bound3d_ray.method.geometry.groups import group_means
from bound3d_ray.training.forests import Forests
from bound3d_ray.training.inputs import Surface, Voxels, turned, voxelise
from bound3d_ray.training.network import Network
from bound3d_ray.training.tiles import cut_tiles

Forward = Callable[[Voxels], list[Floats]]

_NONE_WEIGHT = 0.3  # its examples include the hard parts of wanted objects, which had no label
_GOLDEN = 0.618034  # of a turn or a cell between passes, so that no two share a grid


def probabilities(
    network: Network,
    surface: Surface,
    settings: PredictionSettings,
    in_core: Bools | None = None,
    forest_votes: tuple[Beliefs, Ints] | None = None,
    forward: Forward | None = None,
) -> Iterator[tuple[Ints, Floats]]:
    """Rows and their probabilities, tile by tile. `in_core` lets the auxiliary head vote there.

    `forest_votes` are those for each patch, and the classes that the forests know.
    `forward` runs the same network somewhere else.
    """
    assert surface.regions
    forward, size = forward or partial(head_probabilities, network), network.settings.voxel
    for rows, is_inner in cut_tiles(surface.coord, settings.tile_points, settings.overlap):
        tile, core = surface.take(rows), None if in_core is None else in_core[rows]
        votes = sum(_one_pass(forward, size, tile, n, core) for n in range(settings.passes))
        probability, patch = np.divide(votes, settings.passes), surface.regions.patch[rows]
        change = settings.patch_vote * (_mean_by(patch, probability) - probability)
        if settings.surface_vote:
            of_surface = _mean_by(surface.regions.smooth_surface[rows], probability)
            change += settings.surface_vote * (of_surface - probability)
        probability += change
        if forest_votes:
            by_patch, known = forest_votes
            _share_out(probability, by_patch, patch, known, settings.forest)
        yield rows[is_inner], probability[is_inner].clip(0, 1)


@kernel
def _share_out(
    probability: Floats, votes: Beliefs, patch: Ints, known: Ints, weight: float
) -> None:
    """The `votes` deal out a part of what the `known` classes have. The others keep theirs."""
    for row in range(len(patch)):
        given = 0.0
        for label in known:
            given += weight * probability[row, label]
            probability[row, label] *= 1 - weight
        given /= votes.value[patch[row]].sum()
        for slot in range(votes.label.shape[1]):
            probability[row, votes.label[patch[row], slot]] += given * votes.value[patch[row], slot]


class Ensemble(NamedTuple):
    """A whole model: a network, and the forests that vote beside it."""

    network: Network
    forests: Mapping[str, Forests]  # `grey`, and `coloured` if any scene was
    settings: PredictionSettings

    def forests_for(self, surface: Surface) -> Forests | None:
        coloured = self.forests.get("coloured") if surface.colour.any() else None
        return coloured or self.forests.get("grey") if self.settings.forest else None

    def likeliest(
        self,
        surface: Surface,
        patches: PatchDescription,
        classes: int,
        abstain: bool,
        forward: Forward | None = None,
    ) -> tuple[Ints, Floats]:
        """Each node's best class, and its probability. An output after the `classes` is `none`."""
        abstain &= self.network.classes > classes
        weight = np.r_[np.ones(classes), [_NONE_WEIGHT] * abstain].astype(np.float32)
        best, chance = np.empty(count := len(surface.coord), np.int32), np.empty(count, np.float32)
        votes = None
        if (forests := self.forests_for(surface)) and surface.regions:
            seen = patches._replace(features=surface.regions.features)  # perhaps without colour
            votes = forests.votes(seen), forests.known
        tiles = probabilities(self.network, surface, self.settings, None, votes, forward)
        for rows, probability in tiles:
            best[rows] = (probability[:, : classes + abstain] * weight).argmax(1)
            chance[rows] = probability[np.arange(len(rows)), best[rows]]
        return best, chance


def _mean_by(group: Ints, values: Floats) -> Floats:
    """For each row, the mean of its group's rows."""
    groups, member = np.unique(group, return_inverse=True)
    weight = np.ones(len(group), np.float32)
    return group_means(values, weight, member.astype(np.int32), len(groups))[0][member]


@torch.no_grad()
def head_probabilities(network: Network, voxels: Voxels) -> list[Floats]:
    """Those of the main head, and of any auxiliary one."""
    heads = (logits for logits in network(voxels) if logits is not None)
    # On a CPU, a softmax along short rows is not vectorised.
    return [logits.T.softmax(0).T.contiguous().cpu().numpy() for logits in heads]


def _one_pass(
    forward: Forward, size: float, surface: Surface, number: int, in_core: Bools | None
) -> Floats:
    phase = number * _GOLDEN % 1
    turn = Rotation.from_rotvec([0, 0, 2 * np.pi * phase]).as_matrix() * [(-1) ** number, 1, 1]
    main, *auxiliary = forward(voxelise(turned(surface, turn, np.full(3, size * phase)), size))
    if in_core is not None and auxiliary:
        main[in_core] = (main[in_core] + auxiliary[0][in_core]) / 2
    return main
