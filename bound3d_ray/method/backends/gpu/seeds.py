"""The spacing of new seeds, as in cpu/seeds.py."""

from typing import Any

import torch

from bound3d_ray.method.backends.gpu.grid import Around, Grid, cell_keys

_STEPS_PER_CHECK = 8


def spaced_apart(coord: Any, confidence: Any, nodes: Any, earlier: Any, spacing: float) -> Any:
    if not len(nodes):
        return nodes
    keys, order = cell_keys(coord[nodes], spacing / 2).sort(stable=True)
    counts = keys.unique_consecutive(return_counts=True)[1]
    end = counts.cumsum(0)
    candidates = nodes[order[end - 1][order[end - counts].argsort()]]
    candidates = candidates[confidence[candidates].argsort(descending=True, stable=True)]
    places, pairs = coord[torch.cat([earlier, candidates])], []
    for rows, others, squared in Around(Grid(places, spacing), coord[candidates]).batches():
        position = rows + len(earlier)
        row, column = ((squared.double() < spacing**2) & (others < position[:, None])).nonzero().T
        pairs.append(torch.stack([position[row], others[row, column]]))
    later, sooner = torch.cat(pairs, 1)
    # The greedy choice is the one fixed point of "kept unless a kept one comes before it".
    keep = torch.ones_like(places[:, 0])
    while True:
        for _ in range(_STEPS_PER_CHECK):
            before = keep
            keep = torch.ones_like(keep).index_add_(0, later, keep[sooner], alpha=-1).relu_()
        if torch.equal(before, keep):
            return candidates[keep[len(earlier) :] > 0]
