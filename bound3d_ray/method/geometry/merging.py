"""Merges neighbouring regions in parallel rounds, each across its weakest border."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bound3d_ray.arrays import Floats, Ints, index, kernel
from bound3d_ray.method.geometry.grid import scramble
from bound3d_ray.method.geometry.groups import group_means

# A region this many times its neighbour's size absorbs it without choosing it in return.
# Otherwise a floor would take one round for each scrap around it.
_ABSORBING_RATIO = 16
_NEGLIGIBLE = 0.1  # share of the limit below which a border needs no choice in return either


class Regions(NamedTuple):
    size: Floats  # (R,)
    mean: Floats  # (R, C) averaged by size when regions merge


class Borders(NamedTuple):
    first: Ints  # (B,) the lower region
    second: Ints
    sums: Floats  # (B, C) added up when borders merge


class Merged(NamedTuple):
    region_of: Ints  # for each region that went in
    regions: Regions
    border_of: Ints  # for each border that went in; -1 where it now lies inside a region
    level: Floats  # the score at which that border fell, or its last one


def merge_regions(
    regions: Regions,
    borders: Borders,
    score: Callable[[Regions, Borders], Floats],
    limits: Sequence[float],
) -> Merged:
    """Merges across every border that scores below the first limit, then the next, and so on."""
    steps = []
    scores = score(regions, borders)
    for limit in limits:
        while True:
            group, count, _ = choose_groups(borders, scores, regions.size, limit)
            if count == len(group):
                break
            mean, size = group_means(regions.mean, regions.size, group, count)
            regions = Regions(size, mean)
            borders, successor = join_borders(borders, group, count)
            steps.append((group, successor, scores))
            scores = score(regions, borders)
    region_of: Ints = np.arange(len(regions.size), dtype=np.int32)
    border_of: Ints = np.arange(len(scores), dtype=np.int32)
    while steps:
        group, successor, earlier = steps.pop()
        region_of = region_of[group]
        border_of, scores = _inherit(successor, border_of, scores, earlier), earlier
    return Merged(region_of, regions, border_of, scores)


@kernel
def _inherit(successor: Ints, border_of: Ints, later: Floats, level: Floats) -> Ints:
    """Hands each surviving border its successor's level, in place, and its final number."""
    final = np.full(len(successor), -1, np.int32)
    for border in range(len(successor)):
        if successor[border] >= 0:
            final[border], level[border] = border_of[successor[border]], later[successor[border]]
    return final


@kernel
def choose_groups(
    borders: Borders, score: Floats, size: Floats, limit: float
) -> tuple[Ints, int, Ints]:
    """One round. Returns each region's group, their number, and the border it crossed or -1."""
    first, second, bits = borders.first, borders.second, score.view(np.int32)
    least = np.full(len(size), 1 << 62, np.int64)
    crossed = np.full(len(size), -1, np.int32)
    weak, found = np.empty(len(first) + 1, np.int32), 0
    for border in range(len(first)):
        weak[found] = border
        found += score[border] < limit
    for place in range(found):
        border = index(weak[place])
        # Ties fall by hash: by index, a noise-free plane would merge one pair a round.
        key = np.int64(bits[border]) << 31 | scramble(border)
        for region in (index(first[border]), index(second[border])):
            crossed[region] ^= (crossed[region] ^ border) & -np.int64(key < least[region])
            least[region] = min(key, least[region])
    host = np.full(len(size), -1, np.int32)
    for region in range(len(size)):
        border = crossed[region]
        if border >= 0:
            other = first[border] + second[border] - region
            smaller = size[region] < size[other] or (size[region] == size[other] and region > other)
            absorbed = _ABSORBING_RATIO * size[region] <= size[other]
            absorbed |= score[border] < _NEGLIGIBLE * limit
            if smaller and (absorbed or crossed[other] == border):
                host[region] = other
    group, count = np.full(len(size), -1, np.int32), 0
    for region in range(len(size)):
        if host[region] < 0 or host[host[region]] >= 0:  # a host that moves takes no guest along
            group[region], crossed[region] = count, -1
            count += 1
    for region in range(len(size)):
        if group[region] < 0:
            group[region] = group[host[region]]
    return group, count, crossed


@kernel
def join_borders(borders: Borders, group: Ints, count: int) -> tuple[Borders, Ints]:
    """The borders between groups, and which of them each old border became, or -1."""
    old_first, old_second, old_sums = borders
    # A counting sort by the lower group, which carries the higher one along.
    start = np.zeros(count + 2, np.int32)
    for border in range(len(old_first)):
        a, b = group[index(old_first[border])], group[index(old_second[border])]
        start[index(min(a, b)) + 2] += a != b
    for a in range(count):
        start[a + 2] += start[a + 1]
    crossing = start[count + 1]
    order, second = np.empty(crossing + 1, np.int32), np.empty(crossing + 1, np.int32)
    for border in range(len(old_first)):
        a, b = group[index(old_first[border])], group[index(old_second[border])]
        after = index(min(a, b)) + 1
        slot = index(start[after] if a != b else crossing)
        order[slot], second[slot] = border, max(a, b)
        start[after] += a != b
    first, latest = order, np.full(count, -1, np.int32)
    successor, made = np.full(len(old_first), -1, np.int32), 0
    for a in range(count):
        made_before = made
        for slot in range(index(start[a]), index(start[a + 1])):
            border, b = index(order[slot]), index(second[slot])
            is_new = latest[b] < made_before
            first[made], second[made] = a, b  # no later than `slot`, which has been read
            latest[b] = successor[border] = made if is_new else latest[b]
            made += is_new
    sums = np.zeros((made + 1, old_sums.shape[1]), np.float32)  # the last takes the fallen
    for c in range(sums.shape[1]):
        for border in range(len(successor)):
            sums[successor[border], c] += old_sums[border, c]
    return Borders(first[:made], second[:made], sums[:made]), successor


def mean_score(_: Regions, borders: Borders) -> Floats:
    """Average linkage, for borders whose sums are (length, length x score)."""
    return borders.sums[:, 1] / borders.sums[:, 0]
